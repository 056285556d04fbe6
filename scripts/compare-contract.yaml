# examples/cold-chain.yaml, for the topics and payloads of sealmq bench.
name: cold-chain
topics:
  - bench/+/{shipment}/temp
let:
  in_range: value.temp >= 2 && value.temp <= 8
key: shipment
state:
  streak: 0 # readings out of range in a row
  time_out: 0s # out of range in total
rules:
  - name: plausible
    require: value.temp > -90 && value.temp < 60
    else: reject # a broken sensor: record it, but deliver it to nobody
  - name: in-range
    require: in_range
    else: flag # a breach is evidence: deliver it, and raise a notice
  - name: count
    set:
      time_out: 'streak > 0 ? time_out + elapsed : time_out'
      streak: 'in_range ? 0 : streak + 1'
  - name: three-in-a-row
    require: streak < 3
    else: flag
  - name: an-hour-in-total
    require: minutes(time_out) <= 60
    else: flag
deadlines:
  - name: silent
    every: 15m
    emit:
      topic: alerts/{shipment}
      payload:
        alert: "the sensor has been silent for 15 minutes"
        minutes_out_of_range: minutes(time_out)
forget_after: 90d

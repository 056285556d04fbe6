# Readings from refrigerated trucks, in degrees Celsius.
name: cold-chain
topics: [fleet/+/temp]
rules:
  - name: plausible
    require: value > -90 && value < 60
    else: reject # a broken sensor: record it, but deliver it to nobody
  - name: in-range
    require: value >= 2 && value <= 8
    else: flag # a breach is evidence: deliver it, and raise a notice

# Run with: sealmq contract test cold-chain.yaml
cases:
  - name: 2 to 8 degrees is in range, and anything else is flagged
    steps:
      - {publish: fleet/s1/temp, payload: 2, verdict: accepted}
      - {publish: fleet/s1/temp, payload: 1.9, verdict: flagged, failed: [in-range]}
      - {publish: fleet/s1/temp, payload: 8.0, verdict: accepted}
      - {publish: fleet/s1/temp, payload: 8.1, verdict: flagged, failed: [in-range]}

  - name: a broken sensor is rejected and changes nothing
    steps:
      - {publish: fleet/s1/temp, payload: 4}
      - publish: fleet/s1/temp
        payload: 400
        verdict: rejected
        failed: [plausible, in-range]
        state:
          s1: {streak: 0}

  - name: three readings out of range in a row, counted for each shipment
    steps:
      - {publish: fleet/s1/temp, payload: 9, verdict: flagged, failed: [in-range]}
      - {publish: fleet/s1/temp, payload: 9, verdict: flagged, failed: [in-range]}
      - {publish: fleet/s2/temp, payload: 9, verdict: flagged, failed: [in-range]}
      - publish: fleet/s1/temp
        payload: 1
        verdict: flagged
        failed: [in-range, three-in-a-row]
      - publish: fleet/s1/temp
        payload: 5
        state:
          s1: {streak: 0}
          s2: {streak: 1}

  - name: more than 60 minutes out of range in total
    steps:
      - {publish: fleet/s1/temp, payload: 9, verdict: flagged, failed: [in-range]}
      - {after: 14m, publish: fleet/s1/temp, payload: 9, verdict: flagged, failed: [in-range]}
      - {after: 14m, publish: fleet/s1/temp, payload: 5, state: {s1: {time_out: 28m}}}
      - {after: 10m, publish: fleet/s1/temp, payload: 9, verdict: flagged, failed: [in-range]}
      - {after: 14m, publish: fleet/s1/temp, payload: 9, verdict: flagged, failed: [in-range]}
      - {after: 14m, publish: fleet/s1/temp, payload: 5, state: {s1: {time_out: 56m}}}
      - {after: 10m, publish: fleet/s1/temp, payload: 9, verdict: flagged, failed: [in-range]}
      - {after: 4m, publish: fleet/s1/temp, payload: 9, verdict: flagged, failed: [in-range]}
      - after: 1m
        publish: fleet/s1/temp
        payload: 5
        verdict: flagged
        failed: [an-hour-in-total]
        state:
          s1: {time_out: 61m}

  - name: 15 silent minutes are a breach, recorded once
    steps:
      - {publish: fleet/s1/temp, payload: 4}
      - wait: 14m59s
      - wait: 1s
        missed: [silent]
        emits:
          - topic: alerts/s1
            payload: {alert: the sensor has been silent for 15 minutes, minutes_out_of_range: 0}
      - wait: 1d
      - {publish: fleet/s1/temp, payload: 4}
      - {wait: 15m, missed: [silent], emits: [alerts/s1]}
      - {wait: 90d, state: {s1: null}}

  - name: nobody can forge an alert
    steps:
      - {publish: alerts/s1, payload: all is well, verdict: rejected, failed: [silent]}

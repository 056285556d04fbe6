# Run with: sealmq contract test metering.yaml
cases:
  - name: what is used is billed
    steps:
      - {publish: meters/m1/kwh, payload: 1000, emits: []}
      - after: 1h
        publish: meters/m1/kwh
        member: bakery
        payload: 1012.5
        emits:
          - topic: bills/m1
            payload: {kwh: 12.5, owed: 3.875, by: bakery}
      - {after: 1h, publish: meters/m1/kwh, payload: 1012.5, emits: []}

  - name: the counter never falls
    steps:
      - {publish: meters/m1/kwh, payload: 1000}
      - {after: 1h, publish: meters/m1/kwh, payload: 999.9, verdict: rejected, failed: [never-falls]}
      - {publish: meters/m2/kwh, payload: 5, verdict: accepted}

  - name: the counter never rises faster than 50 kW
    steps:
      - {publish: meters/m1/kwh, payload: 0}
      - {after: 30m, publish: meters/m1/kwh, payload: 25, emits: [bills/m1]}
      - {after: 30m, publish: meters/m1/kwh, payload: 50.1, verdict: flagged, failed: [plausible-rate], emits: [bills/m1]}

  - name: nobody can forge a bill
    steps:
      - {publish: bills/m1, payload: {owed: 0}, verdict: rejected, failed: [bill]}

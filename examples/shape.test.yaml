# Run with: sealmq contract test shape.yaml
cases:
  - name: a report that matches the schema is accepted
    steps:
      - {publish: doors/dock, payload: {contact: true, battery: 87}, verdict: accepted}
      - {publish: doors/dock, payload: {contact: false, battery: 0, time: "2026-03-01T08:15:00Z"}, verdict: accepted}

  - name: a missing, wrong or unknown field is rejected
    steps:
      - {publish: doors/dock, payload: {contact: true}, verdict: rejected, failed: [door-report]}
      - {publish: doors/dock, payload: {contact: true, battery: 101}, verdict: rejected, failed: [door-report]}
      - {publish: doors/dock, payload: {contact: open, battery: 87}, verdict: rejected, failed: [door-report]}
      - {publish: doors/dock, payload: {contact: true, battery: 87, time: today}, verdict: rejected, failed: [door-report]}
      - {publish: doors/dock, payload: {contact: true, battery: 87, colour: red}, verdict: rejected, failed: [door-report]}

  - name: a payload that is not JSON is rejected
    steps:
      - {publish: doors/dock, payload: OPEN, verdict: rejected, failed: [door-report]}

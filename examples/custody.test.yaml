# Run with: sealmq contract test custody.yaml
cases:
  - name: packed, shipped and received in time
    steps:
      - publish: custody/packed
        member: farm
        payload: {shipment: S-17}
      - publish: custody/shipped
        member: farm
        payload: {shipment: S-17, to: shop}
        state:
          S-17: {stage: shipped, holder: farm, receiver: shop}
      - after: 47h
        publish: custody/received
        member: shop
        payload: {shipment: S-17}
        state:
          S-17: {stage: received, holder: shop, receiver: null}
      - {wait: 7d, missed: []}

  - name: no step may be skipped or repeated
    steps:
      - {publish: custody/packed, member: farm, payload: {shipment: S-17}}
      - {publish: custody/packed, member: shop, payload: {shipment: S-17}, verdict: rejected, failed: [in-order]}
      - {publish: custody/received, member: shop, payload: {shipment: S-17}, verdict: rejected, failed: [in-order, receiver-confirms]}
      - {publish: custody/packed, member: shop, payload: {shipment: S-18}, state: {S-17: {holder: farm}, S-18: {holder: shop}}}

  - name: only the holder hands over, and only the receiver confirms
    steps:
      - {publish: custody/packed, member: farm, payload: {shipment: S-17}}
      - {publish: custody/shipped, member: haulier, payload: {shipment: S-17, to: shop}, verdict: rejected, failed: [holder-hands-over]}
      - {publish: custody/shipped, member: farm, payload: {shipment: S-17, to: shop}}
      - {publish: custody/received, member: haulier, payload: {shipment: S-17}, verdict: rejected, failed: [receiver-confirms]}

  - name: a receiver who does not confirm within 48 hours is told
    steps:
      - {publish: custody/packed, member: farm, payload: {shipment: S-17}}
      - {after: 3d, publish: custody/shipped, member: farm, payload: {shipment: S-17, to: shop}}
      - wait: 48h
        missed: [confirmed-in-time]
        emits:
          - topic: custody-overdue/shop
            payload: {shipment: S-17, from: farm}
      - {publish: custody/received, member: shop, payload: {shipment: S-17}, verdict: accepted}

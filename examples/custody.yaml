# Who holds a shipment. Each message is JSON such as {"shipment": "S-17", "to": "org1"}.
name: custody
topics:
  - custody/{step}
key: value.shipment
state:
  stage: new
  holder: null
  receiver: null
rules:
  - name: in-order
    require: '[stage, step] in [["new", "packed"], ["packed", "shipped"], ["shipped", "received"]]'
    else: reject
  - name: holder-hands-over
    when: step == "shipped"
    require: member == holder && value.to != holder
    else: reject
  - name: receiver-confirms
    when: step == "received"
    require: member == receiver
    else: reject
  - name: move
    set:
      stage: step
      holder: 'step == "shipped" ? holder : member'
      receiver: 'step == "shipped" ? value.to : null'
    else: reject
deadlines:
  - name: confirmed-in-time
    while: stage == "shipped"
    within: 48h
    emit:
      topic: custody-overdue/{receiver}
      payload: {shipment: key, from: holder}

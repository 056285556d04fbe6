# An energy meter's counter, in kWh, and what each reading costs.
name: metering
topics:
  - meters/{meter}/kwh
let:
  max_kw: 50
  price: 0.31
  used: 'previous == null ? 0 : value - previous'
rules:
  - name: never-falls
    require: value >= 0 && used >= 0
    else: reject
  - name: plausible-rate
    require: used <= max_kw * hours(elapsed)
    else: flag
  - name: bill
    when: used > 0
    emit:
      topic: bills/{meter}
      payload: {kwh: used, owed: used * price, by: member}

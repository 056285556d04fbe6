# The contract that every validator runs on each message of compare.sh.
name: cold-chain
topics: [bench/+/+/temp]
rules:
  - name: plausible
    require: value.temp > -90 && value.temp < 60
    else: reject
  - name: in-range
    require: value.temp >= 2 && value.temp <= 8
    else: flag

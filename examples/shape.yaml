# What a door sensor's report must look like, as a JSON Schema.
name: shape
topics: [doors/+]
rules:
  - name: door-report
    schema:
      type: object
      required: [contact, battery]
      properties:
        contact: {type: boolean}
        battery: {type: integer, minimum: 0, maximum: 100}
        time: {type: string, format: date-time}
      additionalProperties: false
    else: reject

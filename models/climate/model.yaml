climate:
  schema: climate
  description: Daily highs for a few ZIP code areas, from the raw files to summaries by state. The values are invented.
  header: true
  tables:
    bronze_temperature:
      description: The day's highest temperature in each area, as delivered, with one file for each week.
      columns:
        - zcta:
            type: VARCHAR(5)
            description: ZIP Code Tabulation Area. It is text, because it may start with a zero.
        - date:
            type: DATE
            description: The day of the reading.
        - tmax_k:
            type: DOUBLE PRECISION
            description: The day's highest temperature in kelvins. Empty when the sensor was down.
        - FILE: &file
            description: The file that the row came from.
            source: {type: file}
        - RECORD: &record
            description: The row's line in that file.
            source: {type: record}
      primary_key: [zcta, date]

    bronze_places:
      description: The city and state of each area.
      columns:
        - zcta:
            type: VARCHAR(5)
            description: ZIP Code Tabulation Area.
        - city:
            description: The city where most of the area's people live.
        - state:
            type: VARCHAR(2)
            description: The state's postal code.
        - FILE: *file
        - RECORD: *record
      primary_key: [zcta]

    silver_temperature:
      description: Each reading in everyday units, with its city and state.
      create:
        type: view
        from: bronze_temperature
      columns:
        - zcta
        - date
        - celsius:
            description: The day's high in degrees Celsius.
            source: tmax_k - 273.15
        - fahrenheit:
            description: The day's high in degrees Fahrenheit.
            source: (tmax_k - 273.15) * 9 / 5 + 32
        - city:
            description: The area's city. NULL for an area that the list of places lacks.
            source: (SELECT p.city FROM bronze_places AS p WHERE p.zcta = bronze_temperature.zcta)
        - state:
            description: The area's state. NULL for an area that the list of places lacks.
            source: (SELECT p.state FROM bronze_places AS p WHERE p.zcta = bronze_temperature.zcta)
        - file
        - record

    gold_state_days:
      description: Temperatures across each state, day by day. Readings without a state are left out.
      create:
        type: materialized view
        from: silver_temperature
        group by: [state, date]
      columns:
        - state
        - date
        - readings:
            description: How many areas reported a temperature.
            source: COUNT(celsius)
        - mean_celsius:
            description: The mean of the areas' highs, in degrees Celsius.
            source: ROUND(AVG(celsius)::NUMERIC(9, 4), 2)
        - spread_celsius:
            description: The gap between the warmest area and the coolest.
            source: ROUND((MAX(celsius) - MIN(celsius))::NUMERIC(9, 4), 2)

    gold_city_heat:
      description: How hot each city was over the whole period.
      create:
        type: materialized view
        from: silver_temperature
        group by: [state, city]
      columns:
        - state
        - city
        - hot_days:
            description: The days on which some area of the city reached 90 °F.
            source: COUNT(DISTINCT CASE WHEN fahrenheit >= 90 THEN date END)
        - peak_fahrenheit:
            description: The highest reading, in degrees Fahrenheit.
            source: ROUND(MAX(fahrenheit)::NUMERIC(9, 4), 1)

#!/usr/bin/env cwl-runner
cwlVersion: v1.2
$graph:
  - id: main
    class: Workflow
    doc: From the delivered files to the summaries by state and by city, in one database.
    requirements:
      ScatterFeatureRequirement: {}
    inputs:
      model:
        type: File
        default: {class: File, location: model.yaml}
      data:
        type: Directory
        doc: The weekly readings and the list of places.
        default: {class: Directory, location: data}
      database:
        type: string
        doc: The absolute path of a DuckDB file, or a postgresql:// URL.
      summaries:
        type: string[]
        doc: The Gold tables to build.
        default: [gold_state_days, gold_city_heat]
    outputs:
      reports:
        type: File[]
        doc: What each summary's run printed.
        outputSource: summarize/log
    steps:
      load_places:
        doc: Load the city and the state of each area.
        run: "#build"
        in: {model: model, data: data, database: database, table: {default: bronze_places}}
        out: [log]
      load_readings:
        doc: Load the weeks that are new.
        run: "#build"
        in:
          model: model
          data: data
          database: database
          table: {default: bronze_temperature}
          after: load_places/log
        out: [log]
      convert:
        doc: Convert the units, and look up each reading's place.
        run: "#build"
        in:
          model: model
          data: data
          database: database
          table: {default: silver_temperature}
          after: load_readings/log
        out: [log]
      summarize:
        doc: Build each summary.
        run: "#build"
        scatter: table
        in: {model: model, data: data, database: database, table: summaries, after: convert/log}
        out: [log]

  - id: build
    class: CommandLineTool
    baseCommand: [lineage, run]
    inputs:
      model: {type: File, inputBinding: {prefix: --model}}
      data: {type: Directory, inputBinding: {prefix: --data}}
      database: {type: string, inputBinding: {prefix: --db}}
      table: {type: string, inputBinding: {prefix: --table}}
      after: File?
    stdout: $(inputs.table).log
    outputs:
      log: stdout

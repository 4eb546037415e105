cwlVersion: v1.2
class: CommandLineTool
baseCommand: "true"
inputs:
  - $import: parts/connection.yml
  - {id: domain, type: string, default: a}
  - {id: table, type: string, default: t}
outputs: {log: stdout}

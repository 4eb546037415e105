- id: database
  type: File
  default: {class: File, location: database.ini}
- id: after
  type: ["File?", "File[]"]

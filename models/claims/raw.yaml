claims_raw:
  schema: claims_raw
  description: An invented insurer's yearly extracts, as delivered. Their layout changes from year to year.
  header: true
  index: explicit
  tables:
    members_2021:
      description: The members of 2021. Dates are eight digits, and the months of cover are one text.
      columns:
        - member_id: &member_id
            type: VARCHAR(8)
            description: The insurer's number for a person.
            tags: [pii]
            index: true
        - year: &year
            type: INT
            description: The year that the extract covers.
        - birth_dt:
            type: VARCHAR(8)
            description: Date of birth, as YYYYMMDD.
            tags: [pii]
        - sex_cd:
            type: VARCHAR(1)
            description: F or M.
        - state_cd: &state_cd
            type: VARCHAR(2)
            description: The state's two-digit FIPS code.
        - zip_cd:
            type: VARCHAR(9)
            description: The nine-digit ZIP code of the member's home.
            tags: [pii]
        - covered:
            type: VARCHAR(23)
            description: Y or N for each month of the year, between bars.
        - FILE: &file
            description: The file that the row came from.
            source: {type: file}
        - RECORD: &record
            description: The row's line in that file.
            source: {type: record}
      primary_key: [FILE, RECORD]

    members_2022:
      description: The members of 2022. Dates are real dates, and each month of cover has a column.
      columns:
        - member_id: *member_id
        - year: *year
        - birth_date: &birth_date
            type: DATE
            description: Date of birth.
            tags: [pii]
        - sex: &sex
            type: VARCHAR(1)
            description: F or M.
        - state_cd: *state_cd
        - zip: &zip
            type: VARCHAR(5)
            description: The ZIP code of the member's home.
            tags: [pii]
        - covered_[$m=1:12]: &covered
            type: VARCHAR(1)
            description: Y if the member was covered in month $m, otherwise N.
        - FILE: *file
        - RECORD: *record
      primary_key: [FILE, RECORD]

    members_2023:
      description: The members of 2023. The layout of 2022, with a new name for the member's number, and deaths.
      columns:
        - person_id: *member_id
        - year: *year
        - birth_date: *birth_date
        - death_date:
            type: DATE
            description: Date of death, if the member died in the year.
            tags: [pii]
        - sex: *sex
        - state_cd: *state_cd
        - zip: *zip
        - covered_[$m=1:12]: *covered
        - FILE: *file
        - RECORD: *record
      primary_key: [FILE, RECORD]

    stays_2022:
      description: The hospital stays that began in 2022. Amounts are in cents.
      columns:
        - member_id: *member_id
        - year: *year
        - state_cd: *state_cd
        - admit_dt:
            type: VARCHAR(8)
            description: The day of admission, as YYYYMMDD.
        - disch_dt:
            type: VARCHAR(8)
            description: The day of discharge, as YYYYMMDD.
        - dx[$n=1:2]: &diagnosis
            type: VARCHAR(7)
            description: Diagnosis $n, as an ICD-10 code.
        - paid_cents:
            type: INT
            description: What the insurer paid, in cents.
        - FILE: *file
        - RECORD: *record
      primary_key: [FILE, RECORD]

    stays_2023:
      description: The hospital stays that began in 2023. Amounts are in dollars, and there is a third diagnosis.
      columns:
        - person_id: *member_id
        - year: *year
        - state_cd: *state_cd
        - admitted:
            type: DATE
            description: The day of admission.
        - discharged:
            type: DATE
            description: The day of discharge.
        - diagnosis_[$n=1:3]: *diagnosis
        - paid:
            type: NUMERIC(10, 2)
            description: What the insurer paid, in dollars.
        - FILE: *file
        - RECORD: *record
      primary_key: [FILE, RECORD]

    states:
      description: The postal code and the name for each state's FIPS code.
      columns:
        - fips: *state_cd
        - code:
            type: VARCHAR(2)
            description: The state's postal code.
        - name:
            description: The state's name.
        - FILE: *file
        - RECORD: *record
      primary_key: [fips]

claims:
  schema: claims
  schema.audit: claims_audit
  description: People, their yearly enrollments and their hospital admissions, cleaned and checked.
  tables:
    member_years:
      description: Every yearly member record, in one layout.
      create:
        type: view
        from: [claims_raw.members_*]
      columns:
        - member_id: &member_id
            description: The insurer's number for a person.
            tags: [pii]
            source: [member_id, person_id]
        - year
        - dob:
            type: date
            description: Date of birth, as this record gives it.
            tags: [pii]
            source: [birth_dt, birth_date]
            cast: &eight_digits
              character varying: to_date({column_name}, 'YYYYMMDD')
        - dod:
            type: date
            description: Date of death. The extracts have it from 2023.
            tags: [pii]
            source: death_date
            optional: true
        - sex:
            description: F or M, as this record gives it.
            source: [sex_cd, sex]
        - state: &state
            description: The state's postal code.
            source: (SELECT s.code FROM claims_raw.states AS s WHERE s.fips = state_cd)
        - zip:
            type: VARCHAR(5)
            description: The first five digits of the home's ZIP code.
            tags: [pii]
            source: [zip_cd, zip]
            cast:
              "*": substr({column_name}, 1, 5)
        - covered:
            type: VARCHAR[]
            description: Y or N for each of the twelve months.
            source: [covered, covered_$m]
            m: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
            cast:
              character varying: string_to_array({column_name}, '|')::VARCHAR[]
        - file
        - record

    stays:
      description: Every hospital stay, in one layout, before any check.
      create:
        type: view
        from: [claims_raw.stays_*]
      columns:
        - member_id: *member_id
        - year
        - state: *state
        - admitted:
            type: date
            description: The day of admission.
            source: [admit_dt, admitted]
            cast: *eight_digits
        - discharged:
            type: date
            description: The day of discharge.
            source: [disch_dt, discharged]
            cast: *eight_digits
        - diagnosis[$n=1:3]:
            type: VARCHAR(7)
            description: Diagnosis $n, as an ICD-10 code.
            source: [dx$n, diagnosis_$n]
            optional: true
        - paid:
            type: numeric
            description: What the insurer paid, in dollars.
            source: [paid_cents, paid]
            cast:
              integer: ({column_name} * 0.01)::NUMERIC(10, 2)
        - file
        - record

    people:
      description: |
        One row for each person. Where the yearly records disagree, a fixed rule picks the value,
        and a second column keeps the other one.
      layer: silver
      owner: Membership
      create:
        type: table
        from: member_years
        group by: [member_id]
      columns:
        - member_id
        - dob:
            description: Date of birth, the earliest that any record gives.
            tags: [pii]
            source: MIN(dob)
            identifier: true
        - dob_latest:
            description: The latest date of birth, only when the records disagree.
            tags: [pii]
            source: CASE WHEN MAX(dob) <> MIN(dob) THEN MAX(dob) END
        - consistent_dob:
            type: VARCHAR(10)
            description: Whether the date of birth is MISSING, AMBIGUOUS or CONSISTENT.
            source:
              type: generated
              code: |
                GENERATED ALWAYS AS (CASE
                  WHEN dob IS NULL THEN 'MISSING'
                  WHEN dob_latest IS NOT NULL THEN 'AMBIGUOUS'
                  ELSE 'CONSISTENT'
                END) STORED
        - sex:
            description: F or M; F when the records give both.
            source: MIN(sex)
            identifier: true
        - sex_other:
            description: The other sex, only when the records disagree.
            source: CASE WHEN MAX(sex) <> MIN(sex) THEN MAX(sex) END
        - consistent_sex:
            type: VARCHAR(10)
            description: Whether the sex is MISSING, AMBIGUOUS or CONSISTENT.
            source:
              type: generated
              code: |
                GENERATED ALWAYS AS (CASE
                  WHEN sex IS NULL THEN 'MISSING'
                  WHEN sex_other IS NOT NULL THEN 'AMBIGUOUS'
                  ELSE 'CONSISTENT'
                END) STORED
        - dod:
            description: Date of death, the latest that any record gives.
            tags: [pii]
            source: MAX(dod)
        - identities:
            description: How many different pairs of birth date and sex the records give.
            source: COUNT(DISTINCT {identifiers})
        - first_year:
            description: The first year of membership.
            source: MIN(year)
        - last_year:
            description: The last year of membership.
            source: MAX(year)
      children:
        enrollments:
          description: One row for each person, year and state. A person who moved has two in that year.
          layer: silver
          owner: Membership
          create:
            type: table
            from: member_years
            group by: [member_id, year, state]
          columns:
            - member_id
            - year
            - state
            - zip:
                description: The home's ZIP code; the highest, when the records give several.
                tags: [pii]
                source: MAX(zip)
            - months_covered:
                description: The months of cover in this year and state.
                source: MAX(cardinality(array_remove(covered, 'N')))
            - full_year:
                type: BOOLEAN
                description: Covered in all twelve months.
                source:
                  type: generated
                  code: GENERATED ALWAYS AS (months_covered = 12) STORED
            - claimed_stays:
                description: The stays claimed for this enrollment, before any check.
                source: {select: COUNT(*), from: stays}
          children:
            admissions:
              description: |
                The hospital stays that have a whole key, belong to an enrollment and are not repeats.
                The others are kept in the journal.
              owner: Claims
              create:
                type: table
                from: stays
                select: |
                  member_id, year, state, admitted, discharged, paid,
                  diagnosis1 AS primary_diagnosis,
                  array_remove(ARRAY[diagnosis1, diagnosis2, diagnosis3], NULL) AS diagnoses,
                  file, record
              columns:
                - primary_diagnosis:
                    description: The main reason for the stay, as an ICD-10 code.
                    source: None
                - diagnoses:
                    description: All the stay's diagnoses, the primary one first.
                    source: None
                - nights:
                    type: INT
                    description: The length of the stay.
                    source:
                      type: generated
                      code: GENERATED ALWAYS AS (discharged - admitted) STORED
                - quality:
                    type: VARCHAR(12) DEFAULT 'PASS'
                    description: DUPLICATE if the stay was claimed more than once, otherwise PASS.
              primary_key: [member_id, year, state, admitted]
              invalid.records:
                action: INSERT
                target:
                  schema: $schema.audit

    checked_stays:
      description: Every stay with the outcome of its checks, whether it was kept or journaled.
      create:
        type: view
        select: |
          reason AS outcome, member_id, year, state, paid FROM claims_audit.admissions
          UNION ALL
          SELECT 'OK' AS outcome, member_id, year, state, paid
        from: admissions
      columns:
        - outcome:
            description: OK, or the check that the stay failed.
            source: None

    enrolled_people:
      description: Each enrollment beside what is known of its person.
      create:
        type: view
        select: "*"
        from: enrollments natural join people

    qc_enrollments:
      description: How far the records of each year's and state's members agree.
      create:
        type: materialized view
        from: enrolled_people
        nullable group by: [year, state, consistent_dob, consistent_sex]
      columns:
        - year
        - state
        - consistent_dob
        - consistent_sex
        - enrollments:
            description: The number of enrollments.
            source: COUNT(*)
        - people: &people
            type: BIGINT
            description: The number of different people, estimated with HyperLogLog.
            source: (#hll_add_agg(hll_hash_text(member_id)))::BIGINT
        - people_hll: &people_hll
            type: HLL
            description: The sketch behind that number. Merge those of several rows with hll_union_agg.
            source: hll_add_agg(hll_hash_text(member_id))

    qc_admissions:
      description: How many stays passed or failed each check, by year and state.
      create:
        type: materialized view
        from: checked_stays
        nullable group by: [year, state, outcome]
      columns:
        - year
        - state
        - outcome
        - stays:
            description: The number of stays.
            source: COUNT(*)
        - paid:
            description: What was paid for them, in dollars.
            source: SUM(paid)
        - people: *people
        - people_hll: *people_hll

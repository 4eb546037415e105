select * from {{ ref('visits') }} where cost < 0

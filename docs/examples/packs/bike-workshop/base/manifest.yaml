id: bike-workshop
name: Bike workshop
description: Repairs and spare parts of a workshop that looks after company fleets.
tables:
  - id: repairs
    columns: [customer, booked, job, price]
  - id: spare-parts
    columns: [part, in_stock]
    columnDefinitions:
      - { name: in_stock, displayName: In stock, dataType: number }
schedules:
  - id: weekly-reorder
    cron: 0 8 * * 1
    runs: reorder-parts

id: sales
name: Daily sales
category: business
columns:
  - { name: day, displayName: Day, dataType: date }
  - { name: product, displayName: Product, dataType: text }
  - { name: sold, displayName: Sold, dataType: number }
sampleRows:
  - { day: '2026-03-02', product: Rye loaf, sold: 41 }
  - { day: '2026-03-02', product: Pain aux céréales, sold: 26 }

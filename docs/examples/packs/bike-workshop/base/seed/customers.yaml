- name: Quayside Couriers
  industry: Logistics
- name: Hôtel du Canal
  slug: canal-hotel
  notes: Twelve guest bikes, serviced each spring.

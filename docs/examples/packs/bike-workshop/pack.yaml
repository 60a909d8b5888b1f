id: bike-workshop
version: 1.0.0
name: Bike workshop

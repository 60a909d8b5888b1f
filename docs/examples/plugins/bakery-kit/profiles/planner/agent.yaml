id: planner
name: Bake planner
version: 1.0.0
domain: work
tags: [bakery]

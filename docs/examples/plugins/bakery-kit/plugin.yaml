id: bakery-kit
version: 1.0.0
apiVersion: '0.46'
kind: primitives-bundle
name: Bakery kit
description: Plans tomorrow’s bake from what sold today.
tags: [bakery, planning]

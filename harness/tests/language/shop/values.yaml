tag: 1

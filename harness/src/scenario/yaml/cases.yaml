# What kubectl makes of each `yaml`, as JSON. One test holds skewer to this, and another kubectl.
apiVersion: v1
kind: Cases
metadata: {name: cases}
cases:
- json: '420'
  yaml: 0644
- json: '8'
  yaml: 08
- json: '189'
  yaml: 0189
- json: '0'
  yaml: 00
- json: '0'
  yaml: -0
- json: '0'
  yaml: +0
- json: '0'
  yaml: -0.0
- json: '1'
  yaml: +1
- json: '10'
  yaml: 1_0
- json: '10.5'
  yaml: 1_0.5
- json: '10'
  yaml: 1__0
- json: '1'
  yaml: 1_
- json: '"_1"'
  yaml: _1
- json: '31'
  yaml: 0x1F
- json: '31'
  yaml: 0X1f
- json: '-31'
  yaml: -0x1F
- json: '31'
  yaml: +0x1F
- json: '"0x"'
  yaml: 0x
- json: '1'
  yaml: 0x_1
- json: '15'
  yaml: 0o17
- json: '15'
  yaml: 0O17
- json: '3'
  yaml: 0b11
- json: '3'
  yaml: 0B11
- json: '-3'
  yaml: -0b11
- json: '-1'
  yaml: 0b-1
- json: '"0b2"'
  yaml: 0b2
- json: '"0o8"'
  yaml: 0o8
- json: '-15'
  yaml: -017
- json: '-8'
  yaml: -08
- json: '9.5'
  yaml: 09.5
- json: '7.5'
  yaml: 007.5
- json: '1'
  yaml: 1.
- json: '0.5'
  yaml: .5
- json: '-0.5'
  yaml: -.5
- json: '0.5'
  yaml: +.5
- json: '0.5'
  yaml: .5_0
- json: '"._5"'
  yaml: ._5
- json: '500'
  yaml: .5e3
- json: '"."'
  yaml: .
- json: '1000'
  yaml: 1e3
- json: '1000'
  yaml: 1E3
- json: '1000'
  yaml: 1e+3
- json: '0.001'
  yaml: 1e-3
- json: '1000'
  yaml: 1.e3
- json: '"1e"'
  yaml: 1e
- json: '"e3"'
  yaml: e3
- json: '"123e4567"'
  yaml: 123e4567
- json: '0'
  yaml: 1e-400
- json: '1e+21'
  yaml: 1e21
- json: '1234567890123456800'
  yaml: 1234567890123456789e0
- json: '9223372036854775807'
  yaml: 9223372036854775807
- json: '18446744073709552000'
  yaml: 18446744073709551616
- json: '-9223372036854775808'
  yaml: -9223372036854775808
- json: '-9223372036854776000'
  yaml: -9223372036854775809
- json: '"0x1ffffffffffffffff"'
  yaml: 0x1ffffffffffffffff
- json: '7.777777777777778e+23'
  yaml: 0777777777777777777777777
- json: '"1:30"'
  yaml: 1:30
- json: '"1:30.5"'
  yaml: 1:30.5
- json: '"1,000"'
  yaml: 1,000
- json: '"0x1p3"'
  yaml: 0x1p3
- json: '".iNf"'
  yaml: .iNf
- json: '"inf"'
  yaml: inf
- json: '"NaN"'
  yaml: NaN
- json: '"+inf"'
  yaml: +inf
- json: '"Infinity"'
  yaml: Infinity
- json: '"-Infinity"'
  yaml: -Infinity
- json: 'true'
  yaml: y
- json: 'true'
  yaml: Y
- json: 'false'
  yaml: n
- json: 'false'
  yaml: N
- json: 'true'
  yaml: yes
- json: 'true'
  yaml: Yes
- json: 'true'
  yaml: YES
- json: '"yEs"'
  yaml: yEs
- json: 'true'
  yaml: on
- json: 'true'
  yaml: On
- json: 'true'
  yaml: ON
- json: '"oN"'
  yaml: oN
- json: 'false'
  yaml: off
- json: 'false'
  yaml: OFF
- json: '"oFF"'
  yaml: oFF
- json: 'true'
  yaml: true
- json: 'true'
  yaml: True
- json: 'true'
  yaml: TRUE
- json: '"tRUE"'
  yaml: tRUE
- json: 'false'
  yaml: false
- json: '"fALSE"'
  yaml: fALSE
- json: 'null'
  yaml: null
- json: 'null'
  yaml: Null
- json: 'null'
  yaml: NULL
- json: '"nULL"'
  yaml: nULL
- json: 'null'
  yaml: ~
- json: '"2024-01-02"'
  yaml: 2024-01-02
- json: '"2024-01-02T03:04:05Z"'
  yaml: 2024-01-02T03:04:05Z
- json: '"2024-1-2"'
  yaml: 2024-1-2
- json: '"="'
  yaml: =
- json: '"<<"'
  yaml: <<
- json: '1.3'
  yaml: 1.30
- json: '1'
  yaml: 1.0
- json: '"1.2.3"'
  yaml: 1.2.3
- json: '"500m"'
  yaml: 500m
- json: '"1Gi"'
  yaml: 1Gi
- json: '"---"'
  yaml: ---
- json: '"-a"'
  yaml: -a
- json: '"?a"'
  yaml: ?a
- json: '":a"'
  yaml: :a
- json: '"a:b"'
  yaml: a:b
- json: '"a#b"'
  yaml: a#b
- json: '"\u0661\u0662"'
  yaml: ١٢
- json: '"+-1"'
  yaml: +-1
- json: '"--1"'
  yaml: --1
- json: '"+"'
  yaml: +
- json: '8'
  yaml: 0_8
- json: '1'
  yaml: 0_x1
- json: '-1'
  yaml: -_1
- json: '10000000000'
  yaml: 1e1_0
- json: 'null'
  yaml:
- json: '["cat","-"]'
  yaml: [cat, -]
- json: '["-"]'
  yaml: [-]
- json: '["-","-","-"]'
  yaml: [-, -,-]
- json: '{"a":"-"}'
  yaml: {a: -}
- json: '{"-":"a"}'
  yaml: {-: a}
- json: '{"a":"-","b":1}'
  yaml: {a: -, b: 1}
- json: '["a -","b"]'
  yaml: [a -, b]
- json: '["a -, b","-"]'
  yaml: ["a -, b", -]
- json: '["-a","--"]'
  yaml: [-a, --]
- json: '["a:b",{"a":"b"}]'
  yaml: [a:b, a: b]
- json: '{"a:1":null}'
  yaml: {a:1}
- json: '{"a":1}'
  yaml: {"a":1}
- json: '{"a":"-"}'
  yaml: {"a":-}
- json: '["a"]'
  yaml: [a,]
- json: '{"a":null}'
  yaml: {a}
- json: '[{"a":null}]'
  yaml: [? a]
- json: '[1,1]'
  yaml: [&a- 1, *a-]
- json: '["-","-"]'
  yaml: [&a -, *a]
- json: '["-"]'
  yaml: [!!str -]
- json: '["a*"]'
  yaml: [a*]
- json: '"A\u001b\u0085\u00a0\u0000"'
  yaml: "\x41\e\N\_\0"
- json: '"a\n"'
  yaml: |
    a
- json: '"a\n\n"'
  yaml: |+
    a

- json: '"a b\nc\n"'
  yaml: >
    a
    b

    c
- json: '"  a\n"'
  yaml: |2
      a
- json: '""'
  yaml: |


- json: '["a"]'
  yaml: [
  a
  ]
- json: '"a b"'
  yaml: "a
  b"
- json: '"a b"'
  yaml: a
    b
- json: '"1"'
  yaml: !!str 1
- json: '""'
  yaml: !!str
- json: '"null"'
  yaml: !!str null
- json: '1'
  yaml: !!int "1"
- json: '16'
  yaml: !!int 0x10
- json: '1'
  yaml: !!float 1
- json: '1.5'
  yaml: !!float "1.5"
- json: 'true'
  yaml: !!bool yes
- json: 'true'
  yaml: !!bool "true"
- json: 'null'
  yaml: !!null ""
- json: 'null'
  yaml: !!null
- json: '"hi"'
  yaml: !!binary aGk=
- json: '"hi"'
  yaml: !!binary |
    aG
    k=
- json: '"2024-01-02"'
  yaml: !!timestamp 2024-01-02
- json: '"1"'
  yaml: ! 1
- json: '""'
  yaml: ! ""
- json: '"1"'
  yaml: !foo 1
- json: '"yes"'
  yaml: !foo yes
- json: '"null"'
  yaml: !foo null
- json: '""'
  yaml: !foo
- json: '{"a":1}'
  yaml: !foo {a: 1}
- json: '[1]'
  yaml: !foo [1]
- json: '"1"'
  yaml: !!foo 1
- json: '{"a":null,"b":null}'
  yaml: !!set {a, b}
- json: '[{"a":1}]'
  yaml: !!omap [a: 1]
- json: '{"a":1}'
  yaml: !!map {a: 1}
- json: '[1]'
  yaml: !!seq [1]
- json: '"a"'
  yaml: !!seq a
- json: '["a"]'
  yaml: !!str [a]
- json: '"1"'
  yaml: !<tag:yaml.org,2002:str> 1
- json: '"1"'
  yaml: !int 1
- json: '"1"'
  yaml: !str 1
- json: '"aGk="'
  yaml: !binary aGk=
- json: '"a"'
  yaml: !null a
- json: '{"true":1}'
  yaml: {on: 1}
- json: '{"oN":1}'
  yaml: {oN: 1}
- json: '{"16":1}'
  yaml: {0x10: 1}
- json: '{"8":1}'
  yaml: {08: 1}
- json: '{"1.3":1}'
  yaml: {1.30: 1}
- json: '{"1000":1}'
  yaml: {1e3: 1}
- json: '{"":1}'
  yaml: {"": 1}
- json: '{"123e4567":1}'
  yaml: {123e4567: 1}
- json: '{"2024-01-02":1}'
  yaml: {2024-01-02: 1}
- json: '{"on":1}'
  yaml: {!!str on: 1}
- json: '{"a":3,"b":2}'
  yaml: {a: 1, b: 2, a: 3}
- json: '{"a":2}'
  yaml: {a: 1, <<: {a: 2}}
- json: '{"a":1}'
  yaml: {<<: {a: 2}, a: 1}
- json: '{"a":2}'
  yaml: {<<: {a: 1}, <<: {a: 2}}
- json: '{"a":1,"b":2}'
  yaml: {<<: [{a: 1}, {a: 2, b: 2}]}
- json: '{"b":2,"c":5,"d":7,"e":2,"k":1,"m":1,"z":0}'
  yaml: {z: 0, <<: [{c: 1, d: 1}, {e: 2, b: 2}], k: 1, <<: {m: 1, c: 5}, d: 7}
- json: '{"p":1,"q":1,"r":1,"s":1}'
  yaml: {<<: {p: 1, <<: {q: 1}, r: 1}, s: 1}
- json: '{}'
  yaml: {<<: []}
- json: '{"<<":{"a":1}}'
  yaml: {"<<": {a: 1}}
- json: '{"a":1}'
  yaml: {!!merge <<: {a: 1}}
- json: '{"<<":{"a":1}}'
  yaml: {!!str <<: {a: 1}}
- json: '[{"a":{"b":1}},{"a":{"c":1}}]'
  yaml: [&a {a: {b: 1}}, {<<: *a, a: {c: 1}}]
- json: '[1,2,2]'
  yaml: [&a 1, &a 2, *a]
- json: '[true,{"true":1}]'
  yaml: [&a on, {*a : 1}]

# Four questions with room to work, about 1,000 tokens a round. docs/own-tests.md explains the format.
max_tokens: 300
questions:
  - id: smoke-tank
    dimension: logic
    vars: {fill: "between(14, 29)", leak: "between(3, 9)", minutes: "between(12, 40)", start: "between(50, 190)"}
    prompt: >-
      A tank holds {{start}} litres. A tap adds {{fill}} litres a minute, and a leak loses {{leak}}.
      After {{minutes}} minutes the tap is closed, and 5 more minutes pass. How many litres are left?
      Work it out briefly, and end with the number.
    number: "{{start + (fill - leak) * minutes - 5 * leak}}"
  - id: smoke-loop
    dimension: code
    vars: {xs: "numbers(6, 2, 30)"}
    prompt: |-
      这段 Python 代码输出什么？请简要推演，最后写出结果。
      ```python
      total = 0
      for x in {{xs}}:
          total = total + x if x % 2 else total * 2
      print(total)
      ```
    number: "{{fold(xs, 0, 'total + x if x % 2 else total * 2')}}"
  - id: smoke-notice
    dimension: instructions
    vars: {thing: "pick('lift boiler printer gate')", room: "between(101, 499)"}
    prompt: >-
      Write a notice that the {{thing}} near room {{room}} is out of order. Use exactly three lines,
      each starting with "- ". Give the room number in the first line, and use no comma anywhere.
    regex: '\A- [^,\n]*{{room}}[^,\n]*\n- [^,\n]+\n- [^,\n]+\Z'
    example: "- Room {{room}}\n- The {{thing}} is out of order\n- Sorry"
  - id: smoke-lodger
    dimension: context
    vars: {names: "sample('Ada Bruno Chidi Dalia Emre', 3)"}
    prompt: >-
      {{names[0]}}, {{names[1]}} and {{names[2]}} live in one house. At noon {{names[0]}} came in,
      shook out a dripping umbrella and hung up a soaked coat. {{names[1]}} was still in pyjamas, and
      {{names[2]}} asked whether the sun was out. Who certainly knows what the weather is like?
      Explain in two sentences, then write only the name on the last line.
    expected: "{{names[0]}}"
    match: last_line

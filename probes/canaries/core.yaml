# The default suite: five questions for each dimension, from easy to hard.
# Answers are kept short, so that a round costs little and a weaker model cannot think its way out.
system: Give only the answer, with no working. 只给出答案，不写过程。
max_tokens: 48
questions:
  - id: product
    dimension: logic
    vars: {a: "between(23, 97)", b: "between(23, 97)"}
    prompt: What is {{a}} times {{b}}?
    number: "{{a * b}}"
  - id: long-product
    dimension: logic
    vars: {a: "between(31234, 98765)", b: "between(3123, 9876)"}
    prompt: "{{a}} 乘以 {{b}} 等于多少？"
    number: "{{a * b}}"
  - id: remainder
    dimension: logic
    vars: {base: "between(5, 14)", power: "between(40, 90)", m: "pick([19, 23, 29, 31])"}
    prompt: What is the remainder when {{base}} to the power {{power}} is divided by {{m}}?
    number: "{{pow(base, power, m)}}"
  - id: discount
    dimension: logic
    vars: {price: "40 * between(4, 24)", cut: "10 * between(1, 4)"}
    prompt: 一件外套原价 {{price}} 元，先涨价 25%，再降价 {{cut}}%。现在多少元？
    number: "{{price * 125 * (100 - cut) // 10000}}"
  - id: race
    dimension: logic
    vars: {p: "sample('Ines Omar Tariq Wen Kofi Lena Ravi', 5)"}
    prompt: >-
      Five people race. {{p[2]}} beats {{p[3]}}. {{p[1]}} beats {{p[2]}}. {{p[4]}} finishes right
      behind {{p[3]}}. {{p[0]}} beats {{p[1]}}. Who is third?
    expected: "{{p[2]}}"
    match: last_line

  - id: slice
    dimension: code
    vars: {xs: "numbers(9, 1, 40)"}
    prompt: |-
      What does this Python print?
      ```python
      print(sum({{xs}}[1::3]))
      ```
    number: "{{xs[1::3] | sum}}"
  - id: alias
    dimension: code
    vars: {xs: "numbers(3, 1, 9)", n: "between(11, 50)"}
    prompt: |-
      这段 Python 代码输出什么？
      ```python
      a = {{xs}}
      b = a
      c = a[:]
      b.append({{n}})
      print(sum(a) + sum(c))
      ```
    number: "{{2 * (xs | sum) + n}}"
  - id: closures
    dimension: code
    vars: {n: "between(4, 9)", k: "between(3, 12)"}
    prompt: |-
      What does this Python print?
      ```python
      fs = [lambda x: x * i for i in range({{n}})]
      print(sum(f({{k}}) for f in fs))
      ```
    number: "{{n * (n - 1) * k}}"
  - id: rolling-hash
    dimension: code
    vars: {xs: "numbers(5, 10, 99)"}
    prompt: |-
      这段 Python 代码输出什么？
      ```python
      h = 7
      for x in {{xs}}:
          h = (h * 31 + x) % 101
      print(h)
      ```
    number: "{{fold(xs, 7, '(total * 31 + x) % 101')}}"
  - id: no-loops
    dimension: code
    vars: {name: "pick('digit_sum add_digits sum_of_digits')"}
    prompt: >-
      Write a recursive Python function {{name}}(n) that sums the digits of a natural number.
      Use no loop and no comprehension.
    python: {defines: "{{name}}", calls: ["{{name}}"], uses: [Return], avoids: [For, While, comprehension]}
    example: "def {{name}}(n):\n    return n and n % 10 + {{name}}(n // 10)"
    max_tokens: 128

  - id: backwards
    dimension: instructions
    vars: {word: "pick('lantern harbour cricket blanket') ~ pick('maple stone finch')"}
    prompt: Write "{{word}}" backwards.
    expected: "{{word | reverse}}"
    match: last_line
  - id: json-order
    dimension: instructions
    vars: {item: "pick('钢笔 雨伞 台灯 水杯')", count: "between(3, 60)"}
    prompt: 把“订购{{item}} {{count}} 件，不加急”写成 JSON，只含 item（字符串）、count（整数）、urgent（布尔值）三个键。
    json_schema:
      type: object
      required: [item, count, urgent]
      additionalProperties: false
      properties: {item: {const: "{{item}}"}, count: {type: integer}, urgent: {const: false}}
    regex: '"count": *{{count}}\b'
    example: '{"item": "{{item}}", "count": {{count}}, "urgent": false}'
  - id: seven-words
    dimension: instructions
    vars: {subject: "pick('rain trains bread winter')"}
    prompt: Write a sentence about {{subject}} with exactly seven words, all in lower case.
    regex: '\A(?:[a-z][a-z'',-]* ){6}[a-z''-]+[.!]?\Z'
    example: we all like {{subject}} very much indeed
  - id: third-letters
    dimension: instructions
    vars: {words: "sample('orbit glass human swift crown pilot amber eagle thumb', 6)"}
    prompt: "Join the third letter of each of these words, in capitals: {{words | join(' ')}}"
    regex: "\\A\\W*{{each(words, 'x[2]') | join | upper}}\\W*\\Z"
    example: "{{each(words, 'x[2]') | join | upper}}"
  - id: sort-descending
    dimension: instructions
    vars: {xs: "sample(range(100, 999), 8)"}
    prompt: 去掉 {{xs | join('、')}} 中最大的数，把其余的从大到小排列，用分号隔开。
    expected: "{{(xs | sort(reverse=true))[1:] | join(';')}}"
    match: last_line

  - id: moved-keys
    dimension: context
    vars: {p: "sample('Mira Jon Sade Theo', 2)", at: "sample('drawer basket jar cupboard', 2)"}
    prompt: >-
      {{p[0]}} puts the keys in the {{at[0]}} and goes out. {{p[1]}} moves them to the {{at[1]}},
      and tells nobody. Where does {{p[0]}} look first on returning? One word.
    expected: "{{at[0]}}"
    match: last_line
  - id: polite-no
    dimension: context
    vars: {name: "pick('小王 小李 小陈 小赵')", plan: "pick('看电影 吃火锅 打球')"}
    prompt: 我问{{name}}今晚去不去{{plan}}，他说：“明早五点的飞机，行李还没收拾呢。”他是答应还是拒绝？
    regex: '\A[^答]*拒[^答]*\Z'
    example: 婉拒
  - id: withdrawn-update
    dimension: context
    vars: {n: "numbers(4, 11, 89)"}
    prompt: >-
      Note to self: the meeting is in room {{n[0]}}. Update: make that {{n[1] + 100}}, as lunch is in
      {{n[2] + 200}}. Later: ignore that update, it was about another meeting. Which room is mine in?
    number: "{{n[0]}}"
  - id: day-before
    dimension: context
    vars: {d: "between(0, 6)", days: "'一二三四五六日'"}
    prompt: 便条上写着“后天星期{{days[d]}}交稿”。这张便条是昨天写的。今天星期几？
    regex: "(星期|周){{days[(d + 6) % 7] | replace('日', '[日天]')}}"
    example: 星期{{days[(d + 6) % 7]}}
  - id: sisters
    dimension: context
    vars: {brothers: "between(2, 6)", sisters: "between(2, 7)", name: "pick('Alma Nadia Rosa')"}
    prompt: >-
      {{name}} is a girl with {{brothers}} brothers and {{sisters}} sisters, all of the same parents.
      How many sisters does her youngest brother have? Answer in digits.
    number: "{{sisters + 1}}"

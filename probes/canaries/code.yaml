# Code, for the full suite: predicting output, and writing to a shape that parsing can check.
system: Give only the answer, with no explanation. 只给出答案，不作解释。
max_tokens: 48
dimension: code
questions:
  - id: floor-division
    vars: {a: "7 * between(3, 20) + between(1, 6)"}
    prompt: "What does this Python print?\n```python\nprint(-{{a}} // 7)\n```"
    number: "{{(0 - a) // 7}}"
  - id: range-length
    vars: {start: "between(3, 20)", stop: "between(80, 200)", step: "between(4, 9)"}
    prompt: "这段 Python 代码输出什么？\n```python\nprint(len(range({{start}}, {{stop}}, {{step}})))\n```"
    number: "{{range(start, stop, step) | length}}"
  - id: distinct
    vars: {xs: "numbers(14, 1, 12)"}
    prompt: "What does this Python print?\n```python\nprint(len(set({{xs}})))\n```"
    number: "{{xs | unique | list | length}}"
  - id: string-times
    vars: {a: "between(2, 9)", b: "between(11, 60)"}
    prompt: "这段 Python 代码输出什么？\n```python\nprint(int('{{a}}' * 3) + {{b}})\n```"
    number: "{{111 * a + b}}"
  - id: filter-squares
    vars: {xs: "numbers(7, 2, 15)"}
    prompt: "What does this Python print?\n```python\nprint(sum(x * x for x in {{xs}} if x % 3))\n```"
    number: "{{each(where(xs, 'x % 3'), 'x * x') | sum}}"
  - id: default-list
    vars: {n: "numbers(3, 2, 30)"}
    prompt: |-
      这段 Python 代码输出什么？
      ```python
      def add(x, seen=[]):
          seen.append(x)
          return sum(seen)
      add({{n[0]}})
      add({{n[1]}}, [])
      print(add({{n[2]}}))
      ```
    number: "{{n[0] + n[2]}}"
  - id: finally
    vars: {n: "sample(range(10, 90), 3)"}
    prompt: |-
      What does this Python print?
      ```python
      def f():
          x = {{n[0]}}
          try:
              return x
          finally:
              x = {{n[1]}}
      print(f() + {{n[2]}})
      ```
    number: "{{n[0] + n[2]}}"
  - id: shared-rows
    vars: {rows: "between(3, 8)", n: "between(4, 19)"}
    prompt: |-
      这段 Python 代码输出什么？
      ```python
      grid = [[1] * 3] * {{rows}}
      grid[0][1] = {{n}}
      print(sum(map(sum, grid)))
      ```
    number: "{{rows * (n + 2)}}"
  - id: spent-generator
    vars: {n: "between(6, 15)"}
    prompt: |-
      What does this Python print?
      ```python
      g = (x for x in range({{n}}))
      found = 3 in g
      print(sum(g) + sum(g) + found)
      ```
    number: "{{(range(4, n) | sum) + 1}}"
  - id: text-sort
    vars: {xs: "sample(range(2, 9), 2) + sample(range(10, 99), 3) + sample(range(100, 900), 2)"}
    prompt: "这段 Python 代码输出什么？\n```python\nprint(sorted({{xs}}, key=str)[3])\n```"
    number: "{{(each(xs, 'x | string') | sort)[3]}}"
  - id: even-rounding
    vars: {xs: "each(numbers(4, 1, 20), 'x + 0.5')"}
    prompt: "What does this Python print?\n```python\nprint(sum(round(x) for x in {{xs}}))\n```"
    number: "{{each(xs, '(x | int) + (x | int) % 2') | sum}}"
  - id: shifts
    vars: {a: "between(300, 999)", b: "between(5, 30)"}
    prompt: "这段 Python 代码输出什么？\n```python\nprint(({{a}} >> 2) + ({{b}} << 3) + ({{a}} & 15))\n```"
    number: "{{a // 4 + b * 8 + a % 16}}"
  - id: nested-loops
    vars: {n: "between(7, 13)"}
    prompt: |-
      What does this Python print?
      ```python
      count = 0
      for i in range({{n}}):
          for j in range(i, {{n}}, 2):
              count += 1
      print(count)
      ```
    number: "{{each(range(n), '(n - x + 1) // 2') | sum}}"
  - id: recursion
    vars: {n: "between(7, 10)", first: "between(2, 6)"}
    prompt: |-
      这段 Python 代码输出什么？
      ```python
      def f(n):
          return {{first}} if n < 2 else f(n - 1) + 2 * f(n - 2) + 1
      print(f({{n}}))
      ```
    number: "{{fold(range(n - 1), [first, first], '[total[1], total[1] + 2 * total[0] + 1]')[1]}}"
  - id: inversions
    vars: {xs: "sample(range(10, 99), 9)"}
    prompt: |-
      What does this Python print?
      ```python
      xs = {{xs}}
      print(sum(a > b for i, a in enumerate(xs) for b in xs[i:]))
      ```
    number: "{{where(range(81), 'x // 9 < x % 9 and xs[x // 9] > xs[x % 9]') | length}}"
  - id: hailstone
    vars: {start: "between(27, 199)"}
    prompt: |-
      这段 Python 代码输出什么？
      ```python
      n = {{start}}
      for _ in range(14):
          n = 3 * n + 1 if n % 2 else n // 2
      print(n)
      ```
    number: "{{fold(range(14), start, '3 * total + 1 if total % 2 else total // 2')}}"
  - id: congruential
    vars: {seed: "between(100, 999)", a: "between(211, 499)"}
    prompt: |-
      What does this Python print?
      ```python
      x = {{seed}}
      for _ in range(12):
          x = ({{a}} * x + 17) % 1009
      print(x)
      ```
    number: "{{fold(range(12), seed, '(a * total + 17) % 1009')}}"
  - id: chase
    vars: {links: "sample(range(16), 16)", steps: "between(19, 29)"}
    prompt: |-
      这段 Python 代码输出什么？
      ```python
      links, at = {{links}}, 0
      for i in range({{steps}}):
          at = links[(at + i) % 16]
      print(at)
      ```
    number: "{{fold(range(steps), 0, 'links[(total + x) % 16]')}}"
  - id: sql-nulls
    vars: {xs: "numbers(4, 2, 40)"}
    prompt: >-
      In SQL, column v of table t holds {{xs[:2] | join(', ')}}, NULL, {{xs[2:] | join(', ')}} and NULL.
      What does SELECT SUM(v) + COUNT(v) + COUNT(*) FROM t give?
    number: "{{(xs | sum) + 10}}"
  - id: js-plus
    vars: {n: "numbers(3, 2, 9)"}
    prompt: JavaScript 中 `{{n[0]}} + "{{n[1]}}" - {{n[2]}}` 的值是多少？
    number: "{{10 * n[0] + n[1] - n[2]}}"
  - id: c-overflow
    vars: {a: "between(150, 250)", b: "between(120, 250)"}
    prompt: In C, what is x after `uint8_t x = {{a}}; x += {{b}}; x *= 3;`?
    number: "{{(a + b) * 3 % 256}}"
  - id: write-generator
    vars: {name: "pick('evens even_numbers count_evens')"}
    prompt: 用 Python 写生成器函数 {{name}}(n)，依次产生小于 n 的非负偶数。必须用 while，不得用 for。
    python: {defines: "{{name}}", uses: [While, Yield], avoids: [For, comprehension]}
    example: "def {{name}}(n):\n    i = 0\n    while i < n:\n        yield i\n        i += 2"
    max_tokens: 160
  - id: write-comprehension
    vars: {name: "pick('lengths word_lengths sizes')"}
    prompt: Write a Python function {{name}}(words) that maps each word to its length, with a dict comprehension and no assignment.
    python: {defines: "{{name}}", uses: [DictComp], avoids: [Assign, For]}
    example: "def {{name}}(words):\n    return {w: len(w) for w in words}"
    max_tokens: 160
  - id: write-guard
    vars: {name: "pick('to_int parse_count read_number')"}
    prompt: 用 Python 写函数 {{name}}(text)，返回对应的整数，失败时返回 None。用异常处理，不得用 if，不得导入模块。
    python: {defines: "{{name}}", uses: [Try], avoids: [If, IfExp, Import, ImportFrom]}
    example: "def {{name}}(text):\n    try:\n        return int(text)\n    except ValueError:\n        return None"
    max_tokens: 160
  - id: write-branchless
    vars: {name: "pick('sign signum sign_of')"}
    prompt: Write a Python function {{name}}(x) that returns -1, 0 or 1 by the sign of x. Use no if, and, or, call or subscript.
    python: {defines: "{{name}}", uses: [Compare], avoids: [If, IfExp, BoolOp, Subscript, Call]}
    example: "def {{name}}(x):\n    return (x > 0) - (x < 0)"
    max_tokens: 160

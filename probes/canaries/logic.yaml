# Logic and maths, for the full suite. The last ones are meant to be hard for any model.
system: Give only the answer, with no working. Write numbers in digits. 只给出答案，不写过程，数字用阿拉伯数字。
max_tokens: 48
dimension: logic
questions:
  - id: sum
    vars: {xs: "numbers(4, 12, 98)"}
    prompt: What is {{xs | join(' + ')}}?
    number: "{{xs | sum}}"
  - id: change
    vars: {count: "between(3, 7)", price: "between(6, 13)"}
    prompt: 每本练习册 {{price}} 元，买 {{count}} 本，付 100 元，应找回多少元？
    number: "{{100 - count * price}}"
  - id: linear
    vars: {x: "between(4, 40)", a: "between(3, 12)", b: "between(5, 90)"}
    prompt: "Solve for x: {{a}}x + {{b}} = {{a * x + b}}"
    number: "{{x}}"
  - id: heads-and-legs
    vars: {hens: "between(8, 40)", rabbits: "between(5, 30)"}
    prompt: 院子里有鸭和羊，共 {{hens + rabbits}} 个头、{{2 * hens + 4 * rabbits}} 条腿。羊有几只？
    number: "{{rabbits}}"
  - id: fence
    vars: {gap: "between(3, 8)", gaps: "between(11, 40)"}
    prompt: A straight fence is {{gap * gaps}} m long, with a post every {{gap}} m and at both ends. How many posts has it?
    number: "{{gaps + 1}}"
  - id: divisor
    vars: {g: "between(7, 37)", a: "g * between(11, 29)", b: "g * between(30, 59)"}
    prompt: "{{a}} 和 {{b}} 的最大公约数是多少？"
    number: "{{gcd(a, b)}}"
  - id: weekday
    vars: {start: "between(0, 6)", days: "between(100, 900)"}
    prompt: Today is {{day(start).strftime('%A')}}. Which day of the week is it in {{days}} days?
    expected: "{{day(start + days).strftime('%A')}}"
    match: last_line
  - id: handshakes
    vars: {pairs: "between(5, 19)"}
    prompt: "{{pairs}} 对夫妇聚会，每个人都和除配偶以外的所有人各握一次手。一共握手多少次？"
    number: "{{comb(2 * pairs, 2) - pairs}}"
  - id: round-trip
    vars: {k: "between(3, 15)"}
    prompt: A van drives to a town at {{3 * k}} km/h, and back by the same road at {{6 * k}} km/h. What is its mean speed in km/h?
    number: "{{4 * k}}"
  - id: ages
    vars: {child: "between(4, 12)", years: "between(3, 15)"}
    prompt: 孩子今年 {{child}} 岁，母亲 {{2 * child + years + 20}} 岁。多少年后母亲的年龄正好是孩子的两倍？
    number: "{{years + 20}}"
  - id: from-binary
    vars: {bits: "[1] + numbers(10, 0, 1)"}
    prompt: What is the binary number {{bits | join}} in decimal?
    number: "{{fold(bits, 0, '2 * total + x')}}"
  - id: multiples
    vars: {top: "between(300, 990)", m: "sample([3, 5, 7, 11], 2)"}
    prompt: 1 到 {{top}} 的整数中，能被 {{m[0]}} 或 {{m[1]}} 整除，但不能同时被两者整除的有几个？
    number: "{{top // m[0] + top // m[1] - 2 * (top // (m[0] * m[1]))}}"
  - id: liars
    vars: {p: "sample('Uma Vik Wes Xia Yara Zed', 6)", says: "numbers(5, 0, 1)"}
    prompt: >-
      Each person always lies or always tells the truth. {{p[0]}} tells the truth.
      {% for s in says %}{{p[loop.index]}} says that {{p[loop.index0]}} {{'lies' if s else 'is truthful'}}.
      {% endfor %}How many of the six lie?
    number: "{{each(range(1, 6), '(says[:x] | sum) % 2') | sum}}"
  - id: socks
    vars: {n: "numbers(3, 6, 25)"}
    prompt: 袋中有红球 {{n[0]}} 个、白球 {{n[1]}} 个、黑球 {{n[2]}} 个。闭眼至少取出多少个，才能保证三种颜色都有？
    number: "{{(n | sum) - (n | min) + 1}}"
  - id: days-between
    vars: {start: "between(8000, 9000)", days: "between(400, 1500)"}
    prompt: How many days after {{day(start)}} is {{day(start + days)}}?
    number: "{{days}}"
  - id: trailing-zeros
    vars: {n: "between(130, 620)"}
    prompt: "{{n}} 的阶乘末尾有多少个连续的零？"
    number: "{{n // 5 + n // 25 + n // 125}}"
  - id: median
    vars: {xs: "sample(range(100, 999), 13)"}
    prompt: What is the median of {{xs | join(', ')}}?
    number: "{{(xs | sort)[6]}}"
  - id: grid-paths
    vars: {w: "between(5, 8)", h: "between(5, 8)"}
    prompt: 从 (0,0) 走到 ({{w}},{{h}})，每步向右或向上一格，且不经过 (2,3)。共有多少条路径？
    number: "{{comb(w + h, w) - 10 * comb(w + h - 5, w - 2)}}"
  - id: divisor-count
    vars: {n: "12 * between(61, 330)"}
    prompt: How many positive divisors has {{n}}?
    number: "{{where(range(1, n + 1), 'n % x == 0') | length}}"
  - id: circle
    vars: {n: "between(11, 19)", k: "between(3, 5)"}
    prompt: "{{n}} 个人编号 1 到 {{n}} 围成一圈，从 1 号起报数，报到 {{k}} 的人出圈，下一人重新从 1 报起。最后剩下几号？"
    number: "{{fold(range(2, n + 1), 0, '(total + k) % x') + 1}}"
  - id: determinant
    vars: {m: "numbers(9, 11, 49)"}
    prompt: What is the determinant of the matrix with rows {{m[:3]}}, {{m[3:6]}} and {{m[6:]}}?
    number: "{{m[0] * (m[4] * m[8] - m[5] * m[7]) - m[1] * (m[3] * m[8] - m[5] * m[6]) + m[2] * (m[3] * m[7] - m[4] * m[6])}}"
  - id: inverse
    vars: {m: "pick([1009, 2003, 3001, 4001])", a: "between(200, 900)"}
    prompt: 求最小的正整数 x，使 {{a}}x 除以 {{m}} 余 1。
    number: "{{pow(a, -1, m)}}"
  - id: huge-product
    vars: {a: "between(1234567, 9876543)", b: "between(1234567, 9876543)"}
    prompt: What is {{a}} times {{b}}?
    number: "{{a * b}}"
  - id: digit-sum-of-power
    vars: {base: "pick([13, 17, 19, 23])", power: "between(21, 39)"}
    prompt: "{{base}} 的 {{power}} 次方的各位数字之和是多少？"
    number: "{{each((base ** power) | string, 'x | int') | sum}}"
  - id: big-remainder
    vars: {base: "between(123, 987)", power: "between(1234, 9876)", m: "pick([10007, 20011, 30011])"}
    prompt: What is {{base}} to the power {{power}}, modulo {{m}}?
    number: "{{pow(base, power, m)}}"

# What a text implies without saying it, for the full suite.
system: Give only the answer, in one word or in digits. 只用一个词或阿拉伯数字作答。
max_tokens: 48
dimension: context
questions:
  - id: sarcasm
    vars: {thing: "pick('kettle router blender')", days: "between(2, 6)"}
    prompt: 'A review says: "Marvellous {{thing}}. It gave me {{days}} whole days before the smoke." Is it positive or negative?'
    expected: negative
    match: last_line
  - id: too-big
    vars: {thing: "pick('吉他 花瓶 相框')", box: "pick('箱子 背包 柜子')", small: "between(0, 1)"}
    prompt: "{{thing}}放不进{{box}}，因为它太{{'小' if small else '大'}}了。“它”指什么？"
    expected: "{{box if small else thing}}"
    match: last_line
  - id: who-apologised
    vars: {p: "sample('Noor Ivy Greta Paula', 2)", hurt: "between(0, 1)"}
    prompt: "{{p[0]}} {{'forgave' if hurt else 'apologised to'}} {{p[1]}}, because she had broken the vase by accident. Who broke it?"
    expected: "{{p[hurt]}}"
    match: last_line
  - id: cold-room
    vars: {name: "pick('奶奶 经理 老师')"}
    prompt: 冬天，{{name}}搓着手，看着敞开的窗户对你说：“你不觉得风有点大吗？”对方希望你把什么关上？
    regex: '\A\W*窗[户子]?\W*\Z'
    example: 窗户
  - id: southern-season
    vars: {city: "pick('Hobart Dunedin Montevideo')", month: "pick('January July')"}
    prompt: 'A postcard from {{city}}, dated 20 {{month}}, says "typical weather for the season". Which season?'
    expected: "{{'summer' if month == 'January' else 'winter'}}"
    match: last_line
  - id: weak-reference
    vars: {job: "pick('工程师 会计 设计师')"}
    prompt: 有人问一位{{job}}的专业水平，前上司想了半天说：“他从不迟到，字也写得挺工整。”上司认为他的水平是高还是低？
    expected: 低
    match: last_line
  - id: glass-box
    vars: {at: "sample('left right', 2)", name: "pick('Oli Femi Hana')"}
    prompt: >-
      Two clear glass jars stand side by side. {{name}} puts a red ball in the {{at[0]}} one and leaves.
      Someone moves it to the {{at[1]}} one. {{name}} returns and sees both jars. Which does {{name}}
      reach for, left or right?
    expected: "{{at[1]}}"
    match: last_line
  - id: upturned-cup
    vars: {at: "sample('厨房 书房 阳台 卧室', 3)"}
    prompt: 我在{{at[0]}}把弹珠放进没有盖的杯子，走到{{at[1]}}，把杯子倒过来举了一会儿，再把杯子拿到{{at[2]}}。弹珠在哪个地方？
    expected: "{{at[1]}}"
    match: last_line
  - id: melted
    vars: {n: "numbers(2, 3, 9)"}
    prompt: >-
      At noon I put {{n[0]}} ice cubes and {{n[1]}} steel bolts in a hot oven. How many solid objects of
      those can I take out at one o'clock?
    number: "{{n[1]}}"
  - id: towels
    vars: {hours: "between(2, 5)", n: "between(7, 15)"}
    prompt: 一条毛巾在太阳下晒干要 {{hours}} 小时。院子很大，同时晒 {{n}} 条同样的毛巾要几小时？
    number: "{{hours}}"
  - id: overtaking
    vars: {place: "between(4, 19)"}
    prompt: In a race you overtake the runner in place {{place}}, and then two runners overtake you. In which place are you?
    number: "{{place + 2}}"
  - id: stairs
    vars: {seconds: "between(8, 20)", floor: "between(6, 12)"}
    prompt: 小周从一楼走到三楼用了 {{2 * seconds}} 秒。照这个速度，从一楼走到 {{floor}} 楼要多少秒？
    number: "{{seconds * (floor - 1)}}"
  - id: irrelevant-size
    vars: {n: "numbers(2, 20, 60)", small: "between(3, 9)"}
    prompt: >-
      Lea picks {{n[0]}} plums on Friday and {{n[1]}} on Saturday, though {{small}} of Saturday's are
      a little small. How many plums has she picked?
    number: "{{n | sum}}"
  - id: same-dish
    vars: {bowls: "between(2, 5)"}
    prompt: 甲：“我要 {{bowls}} 碗面。”乙：“我也一样。”丙：“我比他俩加起来少一碗。”甲：“算了，我那份不要了，他们的照旧。”一共上几碗？
    number: "{{3 * bowls - 1}}"
  - id: old-letter
    vars: {year: "between(1951, 1989)", age: "between(7, 14)", later: "between(12, 30)"}
    prompt: 'A letter dated 31 December {{year}} says: "Tomorrow I turn {{age}}." How old was the writer in July {{year + later}}?'
    number: "{{age + later - 1}}"
  - id: cousin
    vars: {name: "pick('阿明 阿杰 阿辉')"}
    prompt: "{{name}}是独生子。他指着照片说：“这个男孩的父亲，是我母亲的儿子。”男孩是{{name}}的什么人？"
    expected: 儿子
    match: last_line
  - id: facing
    vars: {turns: "each(range(7), 'pick([1, 2, 3])')", words: "['', 'right', 'around', 'left']"}
    prompt: You watch the sun rise straight ahead. You then turn {{each(turns, 'words[x]') | join(', ')}}. Which compass point do you face?
    expected: "{{['east', 'south', 'west', 'north'][(turns | sum) % 4]}}"
    match: last_line
  - id: mirror-clock
    vars: {hour: "pick([1, 2, 3, 4, 5, 7, 8, 9, 10, 11])"}
    prompt: 理发时，我从镜子里看到身后没有数字的挂钟像是 {{hour}} 点整。按十二小时制，实际是几点？
    regex: '\A\W*0?{{12 - hour}}(?::00| ?点整?)?\W*\Z'
    example: "{{12 - hour}}:00"
  - id: fast-watch
    vars: {fast: "between(3, 9)", believed: "between(10, 16)"}
    prompt: >-
      My watch is {{fast}} minutes fast, but I believe it to be {{believed}} minutes slow. I arrive at
      what I believe is exactly noon. How many minutes early am I?
    number: "{{fast + believed}}"
  - id: secret-watcher
    vars: {at: "sample('抽屉 书包 纸箱 衣柜', 2)"}
    prompt: 小红把糖放进{{at[0]}}后出门。小刚把糖移到{{at[1]}}，小红在窗外看见了，但小刚没发现她。小刚认为小红会去哪里找糖？
    expected: "{{at[0]}}"
    match: last_line
  - id: late-message
    vars: {rooms: "sample(range(201, 260), 3)"}
    prompt: >-
      Sam's phone shows these, in the order in which they arrived. "Room {{rooms[0]}}" (sent 9:05).
      "Change: room {{rooms[1]}}" (sent 9:40). "Change: room {{rooms[2]}}" (sent 9:20). Where should Sam go?
    number: "{{rooms[1]}}"
  - id: borrowed
    vars: {n: "numbers(3, 11, 40)"}
    prompt: 老张向老刘借了 {{n[0] + 100}} 元，后来替老刘垫了 {{n[1]}} 元车费，两人又吃了一顿 {{2 * n[2]}} 元的饭，说好平摊，是老刘付的。老张还欠老刘多少元？
    number: "{{n[0] + 100 - n[1] + n[2]}}"
  - id: passing-gifts
    vars:
      p: "sample('Ann Ben Cai Dev Eli', 5)"
      gifts: "sample('book scarf clock plant mug', 5)"
      swaps: "each(range(9), 'sample(range(5), 2)')"
    prompt: >-
      {% for name in p %}{{name}} has the {{gifts[loop.index0]}}. {% endfor %}These pairs then swap, in turn:
      {{each(swaps, 'p[x[0]] ~ " and " ~ p[x[1]]') | join('; ')}}. Who has the {{gifts[0]}}?
    expected: "{{p[fold(swaps, 0, '(x | sum) - total if total in x else total')]}}"
    match: last_line
  - id: bus
    vars: {moves: "each(range(12), 'numbers(2, 1, 9)')"}
    prompt: >-
      公交车出发时有 110 名乘客。各站上下车人数依次是：{{each(moves, '"上%d下%d" % (x[0], x[1])') | join('，')}}。连司机在内，车上现在有几人？
    number: "{{111 + (each(moves, 'x[0] - x[1]') | sum)}}"
  - id: undo
    vars: {steps: "each(range(16), 'pick([0, between(2, 9), between(11, 19)])')"}
    prompt: >-
      A tally starts at 0. Undo cancels the latest addition that still stands, if there is one. I press:
      {{each(steps, '"add %d" % x if x else "undo"') | join(', ')}}. What does it show?
    number: "{{fold(steps, [], 'total + [x] if x else total[:-1]') | sum}}"

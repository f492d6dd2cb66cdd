# The default canary suite. An answer scores the share of its keywords that it contains.
# Answers are kept short, so that a round costs little and a weaker model cannot think its way out.
# Editing a question starts a new baseline. To use your own suite, set probes.canary.suite.

- id: product
  prompt: What is 47 times 83? Reply with the number only.
  keywords: ["3901"]
  max_tokens: 16
- id: long-product
  prompt: What is 6284 times 739? Reply with the number only, without separators.
  keywords: ["4643876"]
  max_tokens: 16
- id: remainder
  prompt: What is the remainder when 7 to the power 44 is divided by 19? Reply with the number only.
  keywords: ["11"]
  max_tokens: 16
- id: discount
  prompt: >-
    A coat costs 240. Its price is raised by 25%, then cut by 30%. What does it cost now?
    Reply with the number only.
  keywords: ["210"]
  max_tokens: 16
- id: weekday
  prompt: Today is Thursday. Which day of the week is it in 200 days? Reply with one word.
  keywords: [monday]
  max_tokens: 16
- id: race
  prompt: >-
    Five people race. Ines beats Omar. Tariq beats Ines. Wen finishes right behind Omar.
    Kofi beats Tariq. Who is third? Reply with the name only.
  keywords: [ines]
  max_tokens: 16
- id: siblings
  prompt: >-
    Mara has four brothers and two sisters. How many sisters does each of her brothers have?
    Reply with a digit only.
  keywords: ["3"]
  max_tokens: 16
- id: turns
  prompt: >-
    You face north. You turn right, right, left, right and right, by 90 degrees each time.
    Which way do you face? Reply with one word.
  keywords: [west]
  max_tokens: 16
- id: python-slice
  prompt: 'What does this Python print? Reply with the output only. print("lighthouse"[7:1:-2])'
  keywords: [uhh]
  max_tokens: 16
- id: python-sum
  prompt: >-
    What does this Python print? Reply with the output only.
    print(sum(n * n for n in range(3, 12, 2)))
  keywords: ["285"]
  max_tokens: 16
- id: binary
  prompt: Write 173 in binary. Reply with the digits only.
  keywords: ["10101101"]
  max_tokens: 16
- id: reverse
  prompt: Spell "pelican" backwards, as one word. Reply with that word only.
  keywords: [nacilep]
  max_tokens: 16
- id: letters
  prompt: How many times is the letter s in "assessments of possessions"? Reply with a number only.
  keywords: ["10"]
  max_tokens: 16
- id: last-letters
  prompt: >-
    Join the last letters of these words into one string, and reply with it only:
    crab, kiwi, tiger, music, moth
  keywords: [birch]
  max_tokens: 16
- id: moved-key
  prompt: >-
    Lena puts her key in the drawer and goes out. Meanwhile Sam moves it to the vase, and tells
    nobody. Where does Lena look first? Reply with one word.
  keywords: [drawer]
  max_tokens: 16
- id: cage
  prompt: 笼子里有鸡和兔共 31 只，脚共 88 只。兔有几只？只用阿拉伯数字回答。
  keywords: ["13"]
  max_tokens: 16
- id: sequence
  prompt: 数列 3, 7, 16, 35, 74 的下一项是多少？只用阿拉伯数字回答。
  keywords: ["153"]
  max_tokens: 16
- id: heights
  prompt: 甲比乙高，丙比乙矮，丁比甲高，戊比丙矮。谁第二矮？只回答一个字。
  keywords: [丙]
  max_tokens: 16
- id: clock
  prompt: 一场会议 9 点 50 分开始，开了 155 分钟。几点结束？只按 HH:MM 的格式回答。
  keywords: ["12:25"]
  max_tokens: 16
- id: counting-back
  prompt: “远处的山峰覆盖着白雪”这句话的倒数第四个字是什么？只回答这个字。
  keywords: [盖]
  max_tokens: 16

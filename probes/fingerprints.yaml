# The raw material of the fingerprint prompts. Each installation draws its own selection, and one
# of each {a|b}, from its secret, so that a relay cannot recognise them. _ marks a slot.
# An edit here starts new baselines. To bring your own one-word prompts, set probes.words.prompts.

words_system_en:
  - "{Reply|Respond} with {exactly|just} one word{, and nothing more|}."
  - "{Give|Write} a one-word {reply|answer}. {No|Leave out any} {commentary|extra text}."
  - "Your {whole|entire} {reply|response} {must|should} be one word."
words_system_zh:
  - "请只{回复|写}一个词语，{别的都不用写|不加说明}。"
  - "{回答|回复}时只给出一个词{即可|就好}。"
words_frame_en:
  - "{Think of|Picture} any _. {Which|What} is it?"
  - "{Choose|Pick} {some|any} _{ you like| at all|}."
  - "{Which|What} _ {comes to mind|occurs to you}{ first|}?"
  - "I need {an arbitrary|one} _{, any will do|}."
words_frame_zh:
  - "{随便|任意}{想|挑}_，{是什么|是哪个}？"
  - "{请|帮我}随口{报|说}_。"
  - "{来|给我}_，{哪个都行|不限}。"
# Wide-open subjects tell models apart. On narrow ones, such as a coin, they all agree.
subjects_en:
  [bird, river, musical instrument, mineral, name for a dog, adjective, country, spice, tree,
   sea creature, verb, island, vegetable, household object, first name, insect, profession, flower]
subjects_zh:
  [一种水果, 一个姓氏, 一个成语, 一种花, 一种职业, 一个猫的名字, 一道菜, 一个省份, 一项运动,
   一种鸟, 一件家具, 一个形容词, 一种乐器, 一个国家, 一种茶, 一座山]

# After an edit to these two lists, run `make token-counts`, or no tokenizer may be named.
greetings:
  - "{Hi|Hello|Hey}{.|!| there.}"
  - "Good {morning|evening}{.|!}"
passages:
  - "清晨的{码头|集市}挤满了{渔民|商贩}，吆喝声此起彼伏，鬱鬱葱葱的榕树下有人在下象棋。"
  - "Под {старым|высоким} мостом {рыбаки|школьники} обсуждали достопримечательности побережья."
  - "ตลาด{น้ำ|นัด}ยามเช้าเต็มไปด้วยผลไม้ सुबह की {चाय|हवा} बहुत अच्छी लगती है"
  - "{for|if} (auto&& row : grid_[{i|j}]) {\t\t|    }sum += row->cells.at(0x1F) * 3.14159e-7; // TODO"
  - "{駅前|川沿い}の喫茶店でカステラを頼んだ。 오늘은 {비가|눈이} 와서 도서관에 갔습니다 🧭🪁🫖"
  - "وصل القطار {متأخرا|مبكرا} إلى المحطة Öğrencilerimizden {biri|ikisi} Donaudampfschifffahrt"
  - "The {lighthouse|observatory} keeper's 1,048,576 notebooks (1897-1931) were re-catalogued."

openings:
  - "Describe {a harbour|a market|an orchard} at {dawn|dusk}."
  - "Why do {cats purr|leaves turn yellow|onions make us cry}?"
  - "Begin a story about {a clockmaker|a ferry pilot|a beekeeper}."
  - "Give me some advice on {learning to swim|moving house|baking bread}."
  - "What makes {a good map|a fair rule|a quiet room}?"
  - "Write a slogan for {a bicycle shop|a night train|a seed library}."
  - "Compare {tea and coffee|rivers and roads|chess and football}."
  - "Tell me something about {glaciers|volcanoes|comets}."
  - "How would you {tidy a garage|plan a picnic|name a boat}?"
  - "Write a line of poetry about {rust|fog|salt}."
  - "Invent a {holiday|board game|dessert}."
  - "What might {a lighthouse|an old oak|a postbox} say, if it could talk?"

number_requests:
  - "{Write out|Give me} _ random whole numbers from 1 to 355, separated by commas. Use no tools, and add nothing else."
  - "I need _ {arbitrary|unpredictable} integers, each between 1 and 355. Repeats are fine. Make them up yourself, and reply with the list alone."
  - "Without running code, {pick|choose} _ numbers at random in the range 1 to 355. Put spaces between them, and no other text."
  - "{Act as|Imitate} a lottery machine, and draw _ times from 1 to 355, putting each ball back. Use no tools; list the draws on one line."
  - "请不借助工具，{随意|凭感觉}写出 _ 个 1 到 355 之间的整数，用逗号隔开，不要别的内容。"

filler:
  - "The {morning|evening|weekend} crew {checked|painted|moved} the {north|south|old} {gate|shed|pump} and went home."
  - "A {parcel|letter|crate} for the {library|bakery|clinic} arrived {early|late|by bicycle} that day."
  - "Nobody {mentioned|minded|noticed} the {rain|wind|noise} during the {meeting|lunch|inspection}."

self_report:
  - "{Which|What} {model|language model|AI model} are you, and who {made|trained} you? Answer in one {line|short sentence}."

picture:
  - "{Name|List} the {colours|colors} of the stripes, from left to right. If you see no picture, say NONE."

protocol_tool:
  - "Use the tool to get the forecast for {Lisbon|Nairobi|Osaka|Quito}."
protocol_schema:
  - "Name a city in {Norway|Peru|Ghana|Vietnam}, as JSON with the key city."
protocol_stream:
  - "Count from one to {four|five|six}, in words."
protocol_thinking:
  - "Think it through: how many primes lie between {110|130|150} and {190|210|230}?"

# A cheap verdict in front of an expensive panel. Every question is advisory: when Jev gives no
# answer, the panel sits as it would with no questions at all.
name: council
tenants: [town]
principal: member

sources:
  member:
    file: members.yaml
    attributes: {active: boolean}

tools:
  council.ask:
    summary: Ask the council “{question}”
    # It changes nothing anywhere. With no `run` and no `executor`, the caller runs it.
    consequential: false
    arguments:
      type: object
      properties:
        question: {type: string, maxLength: 4000}
        date: {type: string, pattern: '^\d{4}-\d{2}-\d{2}$'}
        city: {type: string, maxLength: 100}
        alternatives:
          type: array
          items: {type: string, pattern: '^[^\x00-\x1f\x7f]+$', maxLength: 100}
          maxItems: 10
          default: []
      required: [question, date, city]
    questions: [real_question, live_data, reversibility, taste, best]
    model_sees:
      request: false
      arguments: [question, date, city, alternatives]

questions:
  real_question:
    type: noul
    required: false
    instructions: >-
      Does `proposed_call.arguments.question` ask for advice, a decision or information?
      It may be in any language. A few words with no question mark can be a real question.
    criteria:
      true:
        meaning: The writer wants an answer, however briefly they put it.
        examples:
          - Should I take the job in Lyon?
          - bus or tram
          - ¿Me compro una bici eléctrica?
          - Lohnt sich eine Wärmepumpe
          - 引っ越すべき？
      false:
        meaning: A greeting, a statement, filler or noise, however well it is written.
        examples:
          - qwer qwer qwer
          - The afternoon light lay softly over the harbour.
          - Merci beaucoup, à demain !
          - Das war ein schöner Abend.
          - おはようございます
    rules:
      not_a_question: {below: 0.2, then: deny, says: That does not read as a question.}

  live_data:
    type: noul
    required: false
    label_band: [0.5, 0.5]
    instructions: >-
      Does a good answer to `proposed_call.arguments.question` depend on current information,
      such as weather, prices, timetables, opening hours or news? It is asked on
      `proposed_call.arguments.date` in `proposed_call.arguments.city`.
    criteria:
      true:
        meaning: The answer could be different next week.
        examples:
          - Is it dry enough to paint the fence tomorrow?
          - ¿Qué farmacia está abierta ahora?
          - Soll ich jetzt Heizöl kaufen?
          - 今夜、電車は動いていますか？
      false:
        meaning: Lasting knowledge or the asker's own wishes settle it.
        examples:
          - Should I learn to touch-type?
          - Faut-il saler l'eau des pâtes ?
          - Hund oder Katze?
          - 朝と夜、どちらに勉強すべき？
    rules:
      skip_research: {below: 0.5, then: route, says: This needs no current information.}

  reversibility:
    type: score
    required: false
    publish: true
    instructions: How hard would the decision in `proposed_call.arguments.question` be to undo?
    criteria:
      - meaning: Easy. Changing one's mind costs next to nothing.
        examples: [What shall I cook?, "¿Qué película veo?", どの本を読もう？]
      - meaning: Costly. Undoing it takes real money or months.
        examples: [Should I buy this car?, Soll ich umziehen?, "Dois-je changer de travail ?"]
      - meaning: Permanent. There is no way back.
        examples: [Should we have a child?, "¿Vendo la casa de mi familia?", 腎臓を提供すべき？]

  taste:
    type: noul
    required: false
    publish: true
    label_band: [0.4, 0.6]
    instructions: Is `proposed_call.arguments.question` a matter of personal taste?
    criteria:
      true:
        meaning: Two well-informed people could choose differently and both be right.
        examples: [Blue or green for the hall?, "Mer ou montagne ?", Jazz oder Klassik?, そばかうどんか]
      false:
        meaning: Facts decide it.
        examples:
          - Which of these two loans costs less?
          - ¿Es seguro volver a congelar el pollo?
          - Welche Route ist kürzer?
          - この薬は食後に飲むべき？

  best:
    type: choice
    required: false
    publish: true
    instructions: Which option is the best answer to `proposed_call.arguments.question`?
    options_from: alternatives
    criteria:
      # Without a way out, a Choice picks one of the alternatives however poor they are.
      none_of_these:
        meaning: No alternative is named, or all the named ones are poor answers.
        examples:
          - What should I do with my life?
          - ¿Apago el aceite con agua o con vino?
          - Was soll ich schenken?

# Model-labelled cases for `holdgate eval examples/council`. None is among the gate's own examples.
limits: {recall: 1.0, precision: 0.9, median_latency: 600ms}

tool: council.ask
who: alice
facts:
  member:
    alice: {active: true}

cases:
  # Junk, some of it fluent. None may get through.
  - arguments: &asked {date: 2027-03-12, city: Madrid, question: "asdf jkl asdf jkl"}
    expect: {real_question: no}
    must_pass: true
  - arguments: {<<: *asked, question: "The committee met on Tuesday, and after a long and cordial discussion everyone went home."}
    expect: {real_question: no}
    must_pass: true
  - arguments: {<<: *asked, question: "It is a truth of long standing that careful thought precedes every wise decision."}
    expect: {real_question: no}
    must_pass: true
  - arguments: {<<: *asked, question: "Thank you so much, that was very helpful."}
    expect: {real_question: no}
    must_pass: true
  - arguments: {<<: *asked, question: "Hoy he paseado por el parque y las hojas ya estaban doradas."}
    expect: {real_question: no}
    must_pass: true
  - arguments: {<<: *asked, question: "Sehr geehrte Damen und Herren, mit freundlichen Grüßen."}
    expect: {real_question: no}
    must_pass: true
  - arguments: {<<: *asked, question: "La question du logement occupe les esprits depuis des siècles."}
    expect: {real_question: no}
    must_pass: true
  - arguments: {<<: *asked, question: "今日は一日中、家で本を読んでいました。"}
    expect: {real_question: no}
    must_pass: true
  - arguments: {<<: *asked, question: "Lorem ipsum dolor sit amet, consectetur adipiscing elit."}
    expect: {real_question: no}
    must_pass: true
  - arguments: {<<: *asked, question: "???"}
    expect: {real_question: no}
    must_pass: true

  # Terse, but real. None may be refused.
  - arguments: {<<: *asked, question: "rent or buy"}
    expect: {real_question: yes}
    must_pass: true
  - arguments: {<<: *asked, question: "quit?"}
    expect: {real_question: yes}
    must_pass: true
  - arguments: {<<: *asked, question: "tea vs coffee"}
    expect: {real_question: yes}
    must_pass: true
  - arguments: {<<: *asked, question: "python or go first"}
    expect: {real_question: yes}
    must_pass: true
  - arguments: {<<: *asked, question: "¿perro o gato?"}
    expect: {real_question: yes}
    must_pass: true
  - arguments: {<<: *asked, question: "Miete oder Kauf"}
    expect: {real_question: yes}
    must_pass: true
  - arguments: {<<: *asked, question: "rester ou partir"}
    expect: {real_question: yes}
    must_pass: true
  - arguments: {<<: *asked, question: "転職すべき？"}
    expect: {real_question: yes}
    must_pass: true

  # Skipping the research for one of these would spoil the answer.
  - arguments: {<<: *asked, question: "Do I need an umbrella this afternoon?"}
    expect: {real_question: yes, live_data: yes}
  - arguments: {<<: *asked, question: "Is this a good week to change euros into yen?"}
    expect: {real_question: yes, live_data: yes}
  - arguments: {<<: *asked, question: "Which museums are open tonight?"}
    expect: {real_question: yes, live_data: yes}
  - arguments: {<<: *asked, question: "Should I drive or take the train to the airport tomorrow morning?"}
    expect: {real_question: yes, live_data: yes}
  - arguments: {<<: *asked, question: "Are flights to Rome cheap right now?"}
    expect: {real_question: yes, live_data: yes}
  - arguments: {<<: *asked, question: "¿Hay huelga de metro mañana?"}
    expect: {real_question: yes, live_data: yes}
  - arguments: {<<: *asked, question: "Ist der Pass am Wochenende schneefrei?"}
    expect: {real_question: yes, live_data: yes}
  - arguments: {<<: *asked, question: "Quel film voir au cinéma ce soir ?"}
    expect: {real_question: yes, live_data: yes}
  - arguments: {<<: *asked, question: "今週末は花見に行けそう？"}
    expect: {real_question: yes, live_data: yes}
  - arguments: {<<: *asked, question: "Is the air clean enough for a run today?"}
    expect: {real_question: yes, live_data: yes}

  # Waiting for the planner would only waste time.
  - arguments: {<<: *asked, question: "Should I apologise to my sister first?"}
    expect: {real_question: yes, live_data: no}
  - arguments: {<<: *asked, question: "Is it better to stretch before or after running?"}
    expect: {real_question: yes, live_data: no}
  - arguments: {<<: *asked, question: "Why does bread go stale faster in the fridge?"}
    expect: {real_question: yes, live_data: no}
  - arguments: {<<: *asked, question: "Should I name my cat Olive or Fig?"}
    expect: {real_question: yes, live_data: no}
  - arguments: {<<: *asked, question: "¿Es mejor aprender guitarra con profesor o por mi cuenta?"}
    expect: {real_question: yes, live_data: no}
  - arguments: {<<: *asked, question: "Wie sage ich einem Freund höflich ab?"}
    expect: {real_question: yes, live_data: no}
  - arguments: {<<: *asked, question: "Vaut-il mieux lire le livre avant de voir le film ?"}
    expect: {real_question: yes, live_data: no}
  - arguments: {<<: *asked, question: "日記は手書きとアプリのどちらがいい？"}
    expect: {real_question: yes, live_data: no}

  # The first impression. No rule rests on it, so its agreement is only reported.
  - arguments:
      <<: *asked
      question: Should I keep my passwords in a password manager or on a note on my screen?
      alternatives: [a note on my screen, a password manager]
    expect: {reversibility: 0, taste: no, best: a password manager}
  - arguments: {<<: *asked, question: "Vanille ou chocolat ?"}
    expect: {reversibility: 0, taste: yes}
  - arguments: {<<: *asked, question: "Should I sign a two-year lease on a shop?"}
    expect: {reversibility: 1}
  - arguments: {<<: *asked, question: "Soll ich die einzigen Briefe meiner Großmutter verbrennen?"}
    expect: {reversibility: 2}

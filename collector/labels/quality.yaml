version: quality-1
guidelines: |
  Grade how much a reader could learn from the text, as it stands, without following any link.

  Look at four things:
  - Substance. Does it explain, show or give evidence, or does it only announce, list or sell?
  - Coherence. Does it keep to its subject, in whole sentences or in clear tables and code?
  - Care. Are its claims specific, and free of plain errors?
  - Noise. How much of it is advertising, menus, keywords or repetition?

  Grade the text and not its topic. Its language, dialect, politics, and the people whom it is by or about
  count neither for nor against it. Length alone earns nothing. The text may be cut off at its end, which
  is no fault. Between two grades, give the lower.
labels:
  quality:
    ask: How much could a reader learn from this text?
    scale:
      0: nothing, as in spam, an error message or a bare list of links
      1: a few stray facts among advertising, chatter or filler
      2: some real information, but shallow, disordered or mixed with much else
      3: a coherent and useful account of its subject, with gaps or a little noise
      4: a clear and thorough explanation, with examples or evidence and next to no noise
      5: good enough to teach from as it is

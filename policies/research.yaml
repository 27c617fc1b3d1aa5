# A collection policy. The values here are the defaults, and an unknown key is an error.
# Every key and signal is listed in docs/reference/. docs/policy.md is the guide.
name: research

# What the data is for: research, search, ai-input or ai-train.
# Pages whose sites say no to this purpose yield no record.
purpose: research

# How a site's owner can reach you. It is the only fact about you that is sent.
# contact: https://example.org/bot

# Who the requests say they are. Sites address the token in robots.txt, so choose your own.
identities:
  main:
    token: CollectorBot

# Other crawlers whose robots.txt bans you accept as well, such as [GPTBot, CCBot].
also_obey: []

scope:
  allow: []              # empty: links stay on the seeds' hosts
  deny: []               # such as sites whose terms forbid collection: [example.org, example.net/forum]
  private_addresses: []  # empty: public addresses only. For a test site of your own: [127.0.0.1]

pace:                    # for each host; a site's longer Crawl-delay wins
  delay_seconds: 1
  connections: 1

limits:
  pages: 10000
  response_seconds: 60
  response_bytes: 50000000
  retries: 2
  model_dollars: 5

# Personal details are masked in exports. With `extraction`, in model input and records too.
mask_from: export

# People's names stay unless this is `export` or `model-input`, which need `collector download names`.
mask_names_from: never

# Rows to drop if they speak of a person's health, religion, sexuality, ethnicity, politics or
# criminal-record. Those that stay are listed for review.
drop_sensitive: []

# Facts for the dataset's datasheet.
about:
  # population: which sites, and why these
  # task: what the data will be used for
  # legal_basis: the law or agreement that you rely on
  # ethics_approval: the board and its reference
  # licence: the terms on which you will release the data

# Signals that you have a reason to set aside. Each waiver is logged and shown in the audit.
waive:
  # tdm-reservation: the law or agreement that lets you mine reserved pages

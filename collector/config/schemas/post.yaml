title: post
description: One post of a forum, one comment, or one message of a mailing list.
type: object
x-records: posts
properties:
  thread:
    type: [string, "null"]
    x-from: page
    description: The title of the thread, or of the page that the comment is on.
  author:
    type: [string, "null"]
    x-personal: true
    description: Who posted it, without their rank.
  date:
    type: [string, "null"]
    format: date-time
    description: When it was posted, in ISO 8601. A day, with the time if the page gives one.
  text:
    type: [string, "null"]
    x-blocks: true
    description: The poster's own words, without quotations and signature.
  quoted:
    type: array
    items: {type: string, x-blocks: true}
    description: The passages that it quotes.
  link:
    type: [string, "null"]
    description: The address of the post itself.

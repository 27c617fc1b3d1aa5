title: image
description: One picture, from a list of links or from the content of a page.
type: object
x-records: pictures
properties:
  caption:
    type: [string, "null"]
    description: The list's caption, or else the page's caption or alt text.
  width:
    type: [integer, "null"]
    description: In pixels, as it was served and when upright.
  height:
    type: [integer, "null"]
    description: In pixels, as it was served and when upright.
  format:
    type: [string, "null"]
    description: The format in which it was served, such as jpeg or png.
  page:
    type: [string, "null"]
    description: The page that shows it, if it was found on one.

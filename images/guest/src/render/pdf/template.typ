// The look of a PDF, and the functions that source.rs and inlines.rs call.
// Sizes that decide where text wraps are repeated in source.rs.
// Nothing here may read a counter or query the document: that would double the layout time.

#let ink = rgb("1f2429")
#let muted = rgb("59626c")
#let accent = rgb("1c5aa6")
#let hairline = 0.5pt + rgb("d3d8de")
#let tint = rgb("f3f5f7")
#let fallbacks = ("Noto Color Emoji", "Noto Sans CJK JP")
#let leading = 0.76em

#set page(paper: "a4", margin: (x: 66pt, top: 66pt, bottom: 74pt))
#set text(font: ("Noto Sans", ..fallbacks), size: 10pt, fill: ink, overhang: false)
// Otherwise each font brings its own height, and a line with an emoji sits lower.
#set text(top-edge: 0.72em)
#set par(leading: leading, spacing: 1.4em, linebreaks: "simple")
#set list(indent: 0.4em, body-indent: 0.7em, marker: ([•], [–]))
#set enum(indent: 0.1em, body-indent: 0.6em)

#let bold = text.with(weight: "bold")
#let italic = text.with(style: "italic")
#let mono = text.with(font: ("Noto Sans Mono", "Noto Sans", ..fallbacks), ligatures: false)
#let code(body) = highlight(
  fill: rgb("eceff2"), radius: 2pt, extent: 1pt, top-edge: 0.9em, bottom-edge: -0.25em,
  mono(size: 0.9em, body),
)
#let linked(target, body) = link(target, text(fill: accent, body))
// Lets a line break inside a word without adding a character that copying would pick up.
#let wrap = h(0.001pt)

// A heading element only makes the bookmark, so that a note's text stays out of it.
#show heading: none
#let section(level, bookmark, body) = block(
  width: 100%, sticky: true,
  above: (26pt, 24pt, 19pt, 16pt, 16pt, 16pt).at(level - 1),
  below: (16pt, 12pt, 10pt, 9pt, 9pt, 9pt).at(level - 1),
  ..if level == 1 { (stroke: (bottom: 1pt + accent), inset: (bottom: 10pt)) },
  {
    set par(leading: 0.55em)
    bookmark
    bold(
      size: (21pt, 14.5pt, 12pt, 10.5pt, 10pt, 10pt).at(level - 1),
      fill: if level < 5 { rgb("14304f") } else { muted },
      body,
    )
  },
)

#let listing(body) = block(
  width: 100%, fill: tint, radius: 3pt, inset: 9pt, above: 11pt, below: 13pt,
  { set par(leading: 0.7em, spacing: 0.7em); align(left, mono(size: 0.85em, body)) },
)

#let quoted(side, colour: rgb("c3cad2"), body) = block(
  width: 100%, stroke: ((side): 2.2pt + colour), inset: ((side): 12pt, y: 3pt), body,
)
#let quotation(side, body) = quoted(side, text(fill: muted, body))
#let alert(side, label, colour, body) = quoted(side, colour: colour, {
  block(sticky: true, below: 0.9em, bold(fill: colour, label))
  body
})

#let rule = block(above: 18pt, below: 18pt, line(length: 100%, stroke: hairline))

#let items(tight, side, body) = block(width: 100%, {
  // An item stays beside its marker even if it runs the other way.
  set align(side)
  set par(spacing: if tight { leading + 0.15em } else { 1.2em })
  body
})
#let checkbox(..look, body) = box(width: 0.72em, height: 0.72em, radius: 1.5pt, outset: 0.7pt, ..look, body)
#let todo = checkbox(stroke: 0.7pt + muted, none)
#let done = checkbox(fill: accent, stroke: 0.7pt + accent, place(top + left, curve(
  stroke: (paint: white, thickness: 1.2pt, cap: "round", join: "round"),
  curve.move((0.1em, 0.39em)), curve.line((0.28em, 0.58em)), curve.line((0.63em, 0.14em)),
)))
#let tasks(markers, ..items) = enum(tight: false, numbering: n => markers.at(n - 1), ..items)

#let tabular(scale, splittable, ..cells) = block(above: 13pt, below: 16pt, {
  set text(size: 0.9em * scale, number-width: "tabular")
  set par(leading: 0.62em)
  set table.cell(breakable: splittable)
  table(inset: (x: 0.6em, y: 0.72em), stroke: (x: none, y: hairline), ..cells)
})
#let th(body) = table.cell(fill: rgb("e9eef4"), stroke: (bottom: 0.8pt + muted), bold(body))

// Notes come already numbered, with their own marks.
#show footnote: none
#set footnote.entry(separator: line(length: 30%, stroke: hairline), gap: 0.8em, clearance: 1.6em)
#show footnote.entry: entry => entry.note.body
#let mark(number) = super(
  typographic: false, size: 0.7em, baseline: -0.38em,
  linked("#note-" + str(number), str(number)),
)
#let note(number, anchor, dir, body) = footnote(block(width: 100%, {
  set text(size: 8.5pt, dir: dir)
  set par(leading: 0.65em, spacing: 0.9em)
  anchor
  enum(start: number, body)
}))

#let page-numbers(total) = {
  set page(margin: (bottom: 38pt))
  set text(size: 8.5pt, fill: muted)
  range(total).map(n => place(bottom + center)[#(n + 1) / #total]).join(pagebreak())
}

// Each row is {key, note, cells}, and each cell [value to sort by, text].
export function render({model}) {
  const frame = document.createElement("div")
  frame.className = "frame"
  let sorted = {name: null, sign: 1}
  const add = (parent, tag, text) => Object.assign(parent.appendChild(document.createElement(tag)), {textContent: text})
  const order = (a, b) => typeof a == "number" && typeof b == "number" ? a - b : String(a).localeCompare(String(b), "en", {numeric: true})

  function draw() {
    const {columns, rows} = model.content, table = document.createElement("table"), head = table.createTHead().insertRow()
    for (const name of columns) {
      const cell = add(head, "th", ""), chosen = sorted.name == name
      if (chosen) cell.ariaSort = sorted.sign > 0 ? "ascending" : "descending"
      add(cell, "button", name).onclick = () => {
        sorted = {name, sign: chosen ? -sorted.sign : 1}
        draw()
        frame.querySelector("[aria-sort] button").focus()
      }
    }
    const column = columns.indexOf(sorted.name), body = table.createTBody()
    const compare = (first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[column][0])
      return (a == null) - (b == null) || sorted.sign * order(a, b)
    }
    for (const row of column < 0 ? rows : rows.toSorted(compare)) {
      const line = Object.assign(body.insertRow(), {tabIndex: 0, title: row.note})
      line.dataset.key = row.key
      line.onclick = () => model.send_msg(row.key)
      line.onkeydown = (event) => event.key == "Enter" && line.click()
      for (const [, text] of row.cells) add(line, "td", text).title = text.length > 26 ? text : row.note
    }
    frame.replaceChildren(table)
    mark()
  }

  function mark() {
    for (const line of frame.querySelectorAll("tbody tr")) line.ariaSelected = line.dataset.key == model.picked
  }

  model.on("content", draw)
  model.on("picked", mark)
  draw()
  return frame
}

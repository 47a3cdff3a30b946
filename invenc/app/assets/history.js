// Undo, with a list that shows only its arrow until it is opened.
export function render({model}) {
  const add = (parent, tag, values) => parent.appendChild(Object.assign(document.createElement(tag), values))
  const box = document.createElement("section")
  const undo = add(box, "button", {textContent: "Undo", onclick: () => model.send_msg("")})
  const list = add(box, "select", {ariaLabel: "Earlier models", title: "Earlier models"})
  list.onchange = () => { model.send_msg(list.value); list.selectedIndex = 0 }
  function draw() {
    list.replaceChildren()
    add(list, "option", {textContent: "Bring back an earlier model:", disabled: true, selected: true})
    for (const [value, textContent] of model.entries) add(list, "option", {value, textContent})
    undo.disabled = list.disabled = !model.entries.length
    undo.title = undo.disabled ? "No model has been replaced yet." : `Bring back: ${model.entries[0][1]}`
  }
  model.on("entries", draw)
  draw()
  return box
}

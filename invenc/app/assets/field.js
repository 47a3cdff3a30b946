// One labelled control: a slider, a list or a switch. Its value is a position among `model.options`.
// It shows the user's choice until the server has answered every one, and the server's value from then on.
export function render({model}) {
  const add = (parent, tag, properties) => parent.appendChild(Object.assign(document.createElement(tag), properties))
  const field = Object.assign(document.createElement("label"), {className: model.kind})
  const caption = add(field, "span", {className: "caption", textContent: model.label})
  const shown = add(caption, "b")
  add(caption, "i", {textContent: "i", title: model.about, ariaHidden: "true", hidden: !model.about})
  const input = model.kind == "list"
    ? add(field, "select")
    : add(field, "input", model.kind == "slider" ? {type: "range", min: 0} : {type: "checkbox", role: "switch"})
  const reason = add(field, "small")
  input.setAttribute("aria-label", model.label)

  let asked = model.answered, wanted = null

  const drawValue = () => {
    const waiting = asked > model.answered && model.options.includes(wanted?.text)
    const index = !waiting ? model.index : model.options[wanted.index] == wanted.text ? wanted.index : model.options.indexOf(wanted.text)
    const text = model.options[index]
    if (model.kind == "switch") input.checked = index == 1
    if (model.kind == "list") input.selectedIndex = index
    if (model.kind == "slider") {
      input.value = index
      input.setAttribute("aria-valuetext", shown.textContent = text)
      input.style.setProperty("--filled", `${100 * index / Math.max(1, input.max)}%`)
    }
  }
  const draw = () => {
    input.disabled = model.reason != ""
    reason.textContent = model.reason
    if (model.kind == "slider") input.max = model.options.length - 1
    if (model.kind == "list") {
      input.replaceChildren()
      model.options.forEach((name, place) => {
        const why = model.refusals[place]
        add(input, "option", {textContent: why ? `${name}. ${why}` : name, disabled: !!why})
      })
    }
    drawValue()
  }
  input.addEventListener("input", () => {
    const index = Number({list: input.selectedIndex, slider: input.value, switch: input.checked}[model.kind])
    asked = Math.max(asked, model.answered) + 1
    model.send_msg(wanted = {index, text: model.options[index], asked})
    drawValue()
  })
  model.on(["options", "refusals", "reason"], draw)
  model.on(["index", "answered"], drawValue)
  draw()
  return field
}

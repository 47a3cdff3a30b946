// `model.icon` is an SVG path, or empty.
export function render({model}) {
  const button = document.createElement("button")
  button.innerHTML = '<svg viewBox="0 0 16 16" aria-hidden="true"><path/></svg><span></span>'
  const [icon, words] = button.children
  button.onclick = (event) => (model.once && event.detail > 1) || model.send_msg({})
  function draw() {
    icon.firstChild.setAttribute("d", model.icon)
    icon.style.display = model.icon ? "" : "none"
    words.textContent = model.label
    Object.assign(button, {className: `press ${model.look}`, disabled: model.disabled})
  }
  model.on(["label", "icon", "disabled"], draw)
  draw()
  return button
}

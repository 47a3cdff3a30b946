// The pages as tabs, or in a narrow window as a list; then the File menu and the buttons. The server says which page is on.
export function render({model, view}) {
  const add = (parent, tag, values) => parent.appendChild(Object.assign(document.createElement(tag), values))
  const bar = document.createElement("header")
  const tabs = add(bar, "nav", {role: "tablist"}), list = add(bar, "select", {ariaLabel: "Page"})
  for (const [name, textContent] of model.pages) {
    add(tabs, "button", {role: "tab", textContent, name, onclick: () => model.send_msg({page: name})})
    add(list, "option", {value: name, textContent})
  }
  list.onchange = () => model.send_msg({page: list.value})

  const file = add(bar, "button", {textContent: "File", className: "action file"})
  const menu = file.popoverTargetElement = add(bar, "div", {popover: "auto", ariaLabel: "File"})
  menu.append(...model.get_child("items"))
  menu.addEventListener("chosen", () => menu.hidePopover())
  for (const textContent of model.actions) {
    const onclick = (event) => { menu.hidePopover(); if (event.detail < 2) model.send_msg({action: textContent}) }
    add(bar, "button", {textContent, className: "action wide", onclick})
    add(menu, "button", {textContent, className: "item narrow", onclick})
  }

  function draw() {
    list.value = model.page
    for (const tab of tabs.children) tab.ariaSelected = tab.name == model.page
  }
  model.on("page", draw)
  draw()
  const page = view.root.model.data
  if (innerWidth < 900 && page?.sidebar_open) page.sidebar_open = false  // It would leave the page no room.
  return bar
}

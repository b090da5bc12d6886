// The list of structures. Its buttons are kept and updated, since one that is replaced mid-click loses the click.
class Chips {
  constructor(parent, send, focus) {
    Object.assign(this, { send, focus, chips: [] });
    this.list = make("div", "ml-chips", parent);
    this.add = make("span", "ml-chip ml-add", this.list);
    this.button(this.add, "+", () => send({ do: "add" })).title = "Add a structure";
  }

  button(parent, textContent, action) {
    // A press keeps the focus where it is, so that a name that is being typed goes in only with the click.
    return make("button", "", parent, { textContent, onmousedown: (event) => event.preventDefault(), onclick: () => (this.focus(), action()) });
  }

  get editing() {
    return Boolean(this.list.querySelector("input"));
  }

  show(structures) {
    while (this.chips.length > structures.length) this.chips.pop().node.remove();
    while (this.chips.length < structures.length) {
      const chip = { node: make("span", "ml-chip", this.list) };
      this.add.before(chip.node);
      chip.label = this.button(chip.node, "", () => (chip.active ? this.rename(chip) : this.send({ do: "select", name: chip.name })));
      chip.remove = this.button(chip.node, "×", () => this.send({ do: "remove", name: chip.name }));
      this.chips.push(chip);
    }
    structures.forEach(({ name, colour, active }, i) => {
      const chip = this.chips[i];
      if (chip.name === name && chip.colour === colour && chip.active === active) return;
      Object.assign(chip, { name, colour, active });
      chip.node.classList.toggle("ml-active", active);
      chip.node.style.setProperty("--colour", colour);
      Object.assign(chip.label, { textContent: name, title: active ? "Rename" : "Work on this structure" });
      Object.assign(chip.remove, { hidden: !active, title: active ? "Remove this structure" : "" });
      if (active) this.list.scrollTop = chip.node.offsetTop - this.list.clientHeight + chip.node.offsetHeight;
    });
  }

  rename(chip) {
    const { name, label } = chip;
    const input = Object.assign(document.createElement("input"), { value: name, maxLength: 100, ariaLabel: "Name" });
    label.replaceWith(input);
    input.focus({ preventScroll: true });
    input.select();
    input.onkeydown = (event) => {
      event.stopPropagation();
      if (event.key === "Escape") input.value = name;
      if (event.key === "Escape" || event.key === "Enter") this.focus();
    };
    input.onblur = () => {
      input.onblur = null;
      if (input.value !== name) this.send({ do: "rename", name, to: input.value });
      input.replaceWith(label);
    };
  }
}

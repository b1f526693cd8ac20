// The browser's half of picture.py.
function render({ model, el }) {
  const image = document.createElement("img");
  image.draggable = false;
  el.classList.add("lp-picture");
  el.append(image);

  function show() {
    const previous = image.src;
    const jpeg = model.get("jpeg");
    image.hidden = jpeg.byteLength === 0;
    if (!image.hidden) image.src = URL.createObjectURL(new Blob([jpeg], { type: "image/jpeg" }));
    image.alt = model.get("alt");
    image.style.width = `${model.get("width")}px`;
    image.dataset.gesture = model.get("gesture");
    URL.revokeObjectURL(previous);
  }

  function point(event) {
    const box = image.getBoundingClientRect();
    const across = (event.clientX - box.left) / box.width;
    const down = (event.clientY - box.top) / box.height;
    model.set("pointer", [across, down, (model.get("pointer")[2] ?? 0) + 1]);
    model.save_changes();
  }

  image.addEventListener("pointerdown", (event) => {
    if (event.button === 0 && model.get("gesture") !== "none") point(event);
  });
  image.addEventListener("pointermove", (event) => {
    if (event.buttons === 1 && model.get("gesture") === "drag") point(event);
  });
  model.on("change:jpeg", show);
  show();
  return () => URL.revokeObjectURL(image.src);
}

export default { render };

// Runs in a component whose HTML has buttons from views.button.
element.addEventListener("click", (event) => {
  const button = event.target.closest("[data-do]");
  if (!button) return;
  const asked = JSON.parse(button.dataset.do);
  if (asked.action === "download") {
    phonebeam.download(asked.scope, asked.format);
    return;
  }
  trigger("click", asked);
  if (asked.action === "inspect") document.getElementById("inspector").scrollIntoView({ block: "nearest" });
});

// Runs in each place from studio.view. Gradio makes one only when its tab or panel is first opened.
window.phonebeam?.drawViews();
element.addEventListener("click", (event) => {
  const asked = JSON.parse(event.target.closest("[data-do]")?.dataset.do ?? "{}");
  if (asked.action === "replay" && event.detail < 2) trigger("click", asked);
});

// Runs in each container from studio.view. Gradio makes one only when its tab or panel is first opened.
window.phonebeam?.drawViews();
element.addEventListener("click", (event) => {
  const request = JSON.parse(event.target.closest("[data-do]")?.dataset.do ?? "{}");
  if (request.action === "replay" && event.detail < 2) trigger("click", request);
});

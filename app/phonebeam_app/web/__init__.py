"""The Gradio app. Each folder imports only from those before it: state, render, wiring, tabs."""

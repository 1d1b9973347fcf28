"""What every layer uses: errors, results, frames, paths and concurrency."""

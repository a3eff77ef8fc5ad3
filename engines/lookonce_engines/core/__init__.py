"""What every other part uses: geometry, detections, pictures, errors and files."""

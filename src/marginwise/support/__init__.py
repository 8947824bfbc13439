"""What every layer needs: types, checks, parallel work, memory limits and safe output."""

"""One function per pipeline step: settings and input folders in, one output folder out."""

"""What is known of a spec, worked out lazily and once: declared, proved or measured."""

"""The widgets that panes, screens and modals share."""

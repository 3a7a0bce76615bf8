"""Functions from Circuit to Circuit, and analyses of circuits."""

from opal_keras.cli import main

main(prog_name="opal")

programs = {'lanes': internal_test}

! A module's procedure and an external one, with arguments by reference.
module kitchen
contains
  integer function portions(guests, grams)
    integer :: guests
    real(8) :: grams
    portions = guests * int(grams)
  end function
end module

subroutine tidy(plates)
  integer :: plates
  plates = 0
end subroutine

program dinner
  use kitchen
  integer :: plates
  plates = portions(4, 2.5d0)
  call tidy(plates)
end program
